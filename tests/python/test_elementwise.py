"""The choices in docs/accuracy.md, and the errors and old versions that the random draws do not reach."""

import numpy as np
import pytest

import opkiln
from opkiln import ops


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_integer_division_is_defined_everywhere(dtype, device):
    lowest = np.iinfo(dtype).min
    a, b = np.array([7, lowest, -7, 7], dtype), np.array([0, -1, 2, -2], dtype)
    assert ops.Div(a, b, device=device).tolist() == [0, lowest, -3, -3]
    assert ops.Mod(a, b, device=device).tolist() == [0, 0, 1, -1]
    assert ops.Mod(a, b, fmod=1, device=device).tolist() == [0, 0, -1, 1]


def test_long_shifts_give_zero(device):
    x, count = np.uint8([255, 255, 255]), np.uint8([7, 8, 33])
    assert ops.BitShift(x, count, direction="LEFT", device=device).tolist() == [128, 0, 0]
    assert ops.BitShift(x, count, direction="RIGHT", device=device).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        (np.int64([3, -3, 2, 1, -1, 0, 5]), np.int64([39, 39, -1, -5, -5, -1, 0]), [3**39, -(3**39), 0, 1, -1, 0, 1]),
        (np.int32([2, 3]), np.int32([31, 21]), [-(2**31), 3**21 - 2 * 2**32]),
        (np.int32([-1, 2]), np.uint64([2**64 - 1, 2**63]), [-1, 0]),
        (np.int64([3, 9, 2, -1]), np.float32([39, 0.5, 70, 1e30]), [3**39, 3, 2**63 - 1, 1]),
        (np.float32([-1, -1]), np.int64([2**24 + 1, 2**24 + 2]), [-1, 1]),
    ],
)
def test_powers_with_integers(x, y, expected, device):
    assert ops.Pow(x, y, device=device).tolist() == expected


def test_functions_reach_their_limits(device):
    x = np.float32([-np.inf, -50, 50, np.inf])
    for function in (ops.Erf, ops.Tanh):
        assert function(x, device=device).tolist() == [-1, -1, 1, 1]
    assert ops.Erf(np.int32([-9, 0, 1, 9]), opset=9, device=device).tolist() == [-1, 0, 0, 1]


def test_log_and_fmod_keep_subnormals(device):
    x = np.float32([1e-40, 7e-45])
    np.testing.assert_allclose(ops.Log(x, device=device), np.log(x.astype(float)), rtol=2e-7)
    np.testing.assert_array_equal(ops.Mod(x, x[1], fmod=1, device=device), np.fmod(x, x[1]))


def test_clip_defaults_to_the_finite_range_and_keeps_nan(device):
    x = np.float16([-np.inf, np.inf, np.nan])
    np.testing.assert_array_equal(ops.Clip(x, device=device), [-65504, 65504, np.nan])


def test_celu_with_a_negative_alpha_grows(device):
    y = ops.Celu(np.float32([-1, -88, -100, 2]), alpha=-1.0, device=device)
    np.testing.assert_allclose(y, [-np.expm1(1), -np.expm1(88), -np.inf, 2], rtol=5e-7)


def test_dynamic_quantization_of_zeros(device):
    y, scale, zero_point = ops.DynamicQuantizeLinear(np.zeros(3, np.float32), device=device)
    assert (y.tolist(), scale, zero_point) == ([0, 0, 0], 1, 0)


def test_old_versions_take_attributes():
    x, b = np.ones((2, 3, 2), np.float32), np.float32([1, 2, 3])
    np.testing.assert_array_equal(ops.Add(x, b, broadcast=1, axis=1, opset=6), x + b[:, None])
    np.testing.assert_array_equal(ops.PRelu(-x, b, opset=6), -x * b[:, None])
    assert ops.Cast(b, to="INT32", opset=1).dtype == np.int32


X = np.ones((2, 4), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.Add(X, X[0], opset=6), "differ, but broadcast is 0"),
        (lambda: ops.Clip(X, X[0]), "min has shape .4., but must be a scalar"),
        (lambda: ops.PRelu(X[0], X), "slope has shape"),
        (lambda: ops.Gelu(X, approximate="fast"), "must be none or tanh"),
        (lambda: ops.SwiGLU(X, X[0]), "must be the same"),
        (lambda: ops.SwiGLU(X, X, opset=27), "first appears in opset 28"),
        (lambda: ops.BitCast(X, to=np.int16), "must have as many"),
        (lambda: ops.QuantizeLinear(X, X[0], axis=0), "axis 0 of .2, 4. needs .2."),
        (lambda: ops.QuantizeLinear(X, X, block_size=3), "need .2, 2."),
        (lambda: ops.QuantizeLinear(X, X[0], np.int8([1, 2])), "y_zero_point has shape"),
        (lambda: ops.QuantizeLinear(X, 1.0, np.int8(0), output_dtype=np.uint8), "but y_zero_point is int8"),
    ],
)
def test_invalid_calls(call, message):
    with pytest.raises(opkiln.InvalidError, match=message):
        call()
