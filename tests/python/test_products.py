"""What seeded draws cannot reach in products, windows and sequences: the choices that opkiln makes, and large sizes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opkiln
from opkiln import ops


def uniform(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype(np.float32)


def test_a_query_that_sees_no_key_gives_zeros(device):
    q, k, v = uniform(1, 2, 3, 8), uniform(1, 2, 5, 8), uniform(1, 2, 5, 4)
    mask = np.array([[0] * 5, [0, 0, 0, 1, 0], [0] * 5], bool)
    y, _, _, weights = ops.Attention(q, k, v, mask, qk_matmul_output_mode=3, outputs=4, device=device)
    assert_array_equal(weights, np.broadcast_to(mask, weights.shape))
    assert_array_equal(y, mask.astype(np.float32) @ v)
    assert_array_equal(ops.Attention(q, k[:, :, :0], v[:, :, :0], device=device), np.zeros_like(y))


def test_masks_combine_and_the_diagonal_stays_at_the_first_key(device):
    v = uniform(2, 1, 6, 4)
    same = np.zeros((2, 1, 6, 8), np.float32)
    counts, mask = np.array([2, 6]), np.array([1, 0, 1, 1], bool)
    y = ops.Attention(same[:, :, :5], same, v, mask, None, None, counts, is_causal=1, device=device)
    seen = np.tri(5, 6) * np.pad(mask, (0, 2)) * (np.arange(6) < counts.reshape(2, 1, 1, 1))
    assert_allclose(y, seen / seen.sum(-1, keepdims=True) @ v, atol=1e-6)


def test_the_first_mode_gives_scores_before_the_cap(device):
    q, k = uniform(1, 1, 3, 4), uniform(1, 1, 5, 4)
    scores = ops.Attention(q, k, k, softcap=0.1, outputs=4, device=device)[3]
    assert_allclose(scores, q @ k.swapaxes(2, 3) / 2, atol=1e-6)


def test_a_window_of_nothing_but_padding(device):
    x = np.float32([[[-np.inf, 3, np.nan]]])
    window = {"kernel_shape": [2], "pads": [2, 0], "device": device}
    y, indices = ops.MaxPool(x, **window, outputs=2)
    assert_array_equal(y, [[[-np.inf, -np.inf, 3, np.nan]]])
    assert_array_equal(indices, [[[-1, 0, 1, 2]]])
    assert_array_equal(ops.AveragePool(np.float32([[[1, 3]]]), **window), [[[0, 1, 2]]])


def test_indices_of_maxima_are_exact_past_float32s_integers():
    x = np.zeros((1, 1, 2**24 + 2), np.int8)
    x[..., -1] = 1
    _, indices = ops.MaxPool(x, kernel_shape=[2], strides=[2**24], outputs=2)
    assert indices.tolist() == [[[0, 2**24 + 1]]]


@pytest.mark.parametrize(("mode", "pads"), [("SAME_UPPER", [2, 3]), ("SAME_LOWER", [3, 2])])
def test_same_padding_counts_dilations(device, mode, pads):
    x, w = uniform(1, 2, 9), uniform(3, 2, 2)
    y = ops.Conv(x, w, auto_pad=mode, dilations=[5], device=device)
    assert_array_equal(y, ops.Conv(x, w, pads=pads, dilations=[5], device=device))


def test_a_transposed_convolution_keeps_an_infinity_to_its_own_taps(device):
    y = ops.ConvTranspose(np.float32([[[1, np.inf, 1]]]), np.ones((1, 1, 3), np.float32), strides=[2], device=device)
    assert_array_equal(y, [[[1, 1, np.inf, np.inf, np.inf, 1, 1]]])


def test_lp_pool_neither_overflows_nor_underflows(device):
    y = ops.LpPool(np.float32([[[3e30, 4e30, 3e-30, 4e-30]]]), kernel_shape=[2], strides=[2], device=device)
    assert_allclose(y, [[[5e30, 5e-30]]], rtol=1e-6)


def test_empty_products_and_windows(device):
    bias, none = np.float32([1, 2]), np.zeros((1, 0, 4), np.float32)
    for y in (
        ops.Conv(none, np.zeros((2, 0, 1), np.float32), bias, device=device),
        ops.ConvTranspose(none, np.zeros((0, 2, 1), np.float32), bias, device=device),
    ):
        assert_array_equal(y, [[[1] * 4, [2] * 4]])
    assert ops.MaxPool(none, kernel_shape=[2], outputs=2, device=device)[1].shape == (1, 0, 3)
    assert ops.AveragePool(uniform(1, 1, 2), kernel_shape=[3], device=device).shape == (1, 1, 0)
    assert_array_equal(ops.Einsum(none, none, equation="abc,abd->cd", device=device), np.zeros((4, 4)))
    h = uniform(1, 2, 3)
    y, last = ops.RNN(uniform(0, 2, 4), uniform(1, 3, 4), uniform(1, 3, 3), None, None, h, device=device)
    assert y.shape == (0, 1, 2, 3)
    assert_array_equal(last, h)


def test_einsum_contracts_a_chain_without_its_outer_product():
    """From the left, the first product would have 10^10 elements."""
    a, b, c = uniform(100_000, 2), uniform(2, 100_000), uniform(100_000)
    assert_allclose(ops.Einsum(a, b, c, equation="ij,jk,k"), a @ (b @ c.astype(np.float64)), atol=1e-3)


def test_the_delta_rule_is_stable_when_every_key_is_the_same(device):
    """Each token then replaces the value before it, whatever the decay."""
    key, value = np.full((1, 70, 4), 0.5, np.float32), uniform(1, 70, 3)
    decay, beta = np.zeros((1, 70, 1), np.float32), np.ones((1, 70, 1), np.float32)
    decay[0, 40] = -np.inf
    y, _ = ops.LinearAttention(
        key, key, value, None, decay, beta, q_num_heads=1, kv_num_heads=1, scale=1, device=device
    )
    assert_allclose(y, value, atol=1e-6)


@pytest.mark.parametrize("length", [2**18, 100_003])
def test_long_transforms_stay_accurate(length):
    x = uniform(1, length, 2)
    error = ops.DFT(x) @ [1, 1j] - np.fft.fft(x @ np.array([1, 1j]))
    assert np.abs(error).max() < 4 * np.log2(length) * np.sqrt(length) * 2**-23


def test_suppression_follows_a_long_chain(device):
    """Each box overlaps only its neighbours, so whether one stays depends on all before it."""
    starts = np.arange(300, dtype=np.float32)
    boxes = np.stack([0 * starts, starts, 0 * starts + 1, starts + 2], -1)[None]
    selected = ops.NonMaxSuppression(boxes, -starts.reshape(1, 1, -1), [1000], [0.25], device=device)
    assert selected.tolist() == [[0, 0, box] for box in range(0, 300, 2)]


def test_a_huge_region_costs_no_more_than_the_image(device):
    x, rois = np.ones((1, 1, 4, 4), np.float32), np.float32([[-5e4, -5e4, 5e4, 5e4]])
    assert_allclose(ops.RoiAlign(x, rois, [0], device=device), [[[[36 / 1e10]]]], rtol=1e-6)


def test_bad_indices_are_errors(device):
    x, weights = uniform(1, 1, 2, 2), uniform(1, 2, 2)
    with pytest.raises(opkiln.InvalidError, match="batch_indices has the value 1"):
        ops.RoiAlign(x, np.float32([[0, 0, 1, 1]]), [1], sampling_ratio=1, device=device)
    with pytest.raises(opkiln.InvalidError, match="I has the value 9"):
        ops.MaxUnpool(x, np.int64([0, 1, 2, 9]).reshape(x.shape), kernel_shape=[2, 2], device=device)
    for length in (4, -1):
        with pytest.raises(opkiln.InvalidError, match="sequence_lens has the value"):
            ops.RNN(uniform(3, 1, 2), weights, weights, None, [length], device=device)


def test_a_constant_is_a_private_read_only_copy(device):
    x, w = uniform(40, 50), uniform(50, 60)
    expected = x @ w.astype(np.float64)
    constant = opkiln.tensor(w, device, constant=True)
    w[:] = 0
    for _ in range(2):
        assert_allclose(ops.MatMul(x, constant).numpy(), expected, atol=1e-5)
    assert constant.constant
    assert opkiln.tensor(constant, "cpu").constant
    assert not opkiln.tensor(w, device).constant
    with pytest.raises(opkiln.InvalidError, match="out is a constant tensor"):
        ops.Neg(w, out=constant)
    if device.kind != "webgpu":
        with pytest.raises(ValueError, match="WRITEABLE"):
            constant.numpy().flags.writeable = True


def test_one_plan_serves_different_constants_and_plain_tensors(device):
    x = uniform(40, 50)
    for seed, constant in enumerate([True, True, False, True]):
        w = uniform(50, 60, seed=seed)
        assert_allclose(ops.MatMul(x, opkiln.tensor(w, device, constant=constant)).numpy(), x @ w, atol=1e-5)
