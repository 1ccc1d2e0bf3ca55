"""How arguments reach an operator, what comes back, and the cache of recent plans."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opkiln
from opkiln import ops

X = np.array([[[1, 3], [2, 6]]], np.float32)
ONES, ZEROS = np.ones(2, np.float32), np.zeros(2, np.float32)
BATCH = X, ONES, ZEROS, ZEROS, ONES


def test_inputs_by_keyword():
    y = ops.BatchNormalization(X, 2 * ONES, input_var=ONES, input_mean=ZEROS, epsilon=0, B=ONES)
    assert_array_equal(y, 2 * X + 1)


def test_several_outputs(device):
    results = ops.BatchNormalization(*BATCH, training_mode=True, momentum=0.5, epsilon=0, device=device)
    assert isinstance(results, tuple)
    for got, expected in zip(results, [[[[-1, 1], [-1, 1]]], [1, 2], [1, 2.5]], strict=True):
        assert_allclose(got, expected, rtol=1e-6)


def test_outputs_and_a_partial_out():
    assert len(ops.BatchNormalization(*BATCH, training_mode=1, outputs=2)) == 2
    assert ops.BatchNormalization(*BATCH, training_mode=1, outputs=1).shape == X.shape
    mean = np.empty(2, np.float32)
    assert ops.BatchNormalization(*BATCH, training_mode=1, momentum=0, out=[None, mean, None])[1] is mean
    assert mean.tolist() == [2, 4]
    with pytest.raises(ValueError, match="share memory"):
        ops.BatchNormalization(*BATCH, training_mode=1, out=(None, mean, mean))


def test_opset_chooses_the_names():
    y = ops.BatchNormalization(X, ONES, ZEROS, mean=ONES, var=ONES, epsilon=0, opset=9)
    assert_array_equal(y, X - 1)
    with pytest.raises(TypeError, match='no attribute or input "training_mode"'):
        ops.BatchNormalization(*BATCH, training_mode=1, opset=9)


def test_none_leaves_an_attribute_or_option_out():
    y = ops.Shrink(X, lambd=None, out=None, device=None, opset=None, outputs=None)
    assert_array_equal(y, X)


@pytest.mark.parametrize(
    ("given", "dtype"), [(2.0, "f4"), (2, "i8"), ([[1], [2.5]], "f4"), (range(3), "i8"), (np.float64(2), "f8")]
)
def test_numbers_and_lists_as_inputs(given, dtype):
    assert_array_equal(ops.Shrink(given), np.array(given, dtype), strict=True)


def test_literals_take_their_type_from_the_schema_and_the_other_inputs():
    assert_array_equal(ops.Sigmoid(0), np.array(0.5, np.float32), strict=True)
    # In opset 9 all five share a type; in the newest they do not, and float64 keeps the literals' precision.
    half = ops.BatchNormalization(X.astype(np.float16), [2, 2], [0, 0], (0, 0), [1, 1], epsilon=0, opset=9)
    assert_array_equal(half, 2 * X.astype(np.float16), strict=True)
    double = ops.BatchNormalization(X.astype(np.float64), [0, 0], [0.1, 0.1], [0, 0], [1, 1])
    assert_array_equal(double, np.full(X.shape, 0.1), strict=True)
    with pytest.raises(TypeError, match="scale must be int32, but floats were given"):
        ops.BatchNormalization(X.astype(np.int32), [0.5, 2], [0, 0], [0, 0], [1, 1], opset=9)


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ({"value_float": np.float16(1.5)}, np.float32(1.5)),
        ({"value_int": -(2**63)}, np.int64(-(2**63))),
        ({"value_int": np.True_}, np.int64(1)),
        ({"value_int": np.float16}, np.int64(10)),
        ({"value_ints": np.arange(3)}, np.arange(3)),
        ({"value_ints": ()}, np.arange(0)),
        ({"value_floats": [1, 2.5]}, np.float32([1, 2.5])),
        ({"value": np.eye(3, dtype=bool)[::-1]}, np.eye(3, dtype=bool)[::-1]),
    ],
)
def test_attribute_types(attribute, expected):
    assert_array_equal(ops.Constant(**attribute), expected, strict=True)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ops.Sigmoid(), TypeError, "Sigmoid: input X is missing"),
        (lambda: ops.Sigmoid(None), TypeError, "input X is missing"),
        (lambda: ops.Shrink(X, 1.5), TypeError, "attributes go by keyword"),
        (lambda: ops.Sigmoid(X, X=X), TypeError, "both by position and by keyword"),
        (lambda: ops.Shrink(X, lamb=1), TypeError, r'"lamb"; its attributes are \["bias", "lambd"\]'),
        (lambda: ops.Shrink(X, lambd="1"), TypeError, "attribute lambd takes a float, not str"),
        (lambda: ops.GlobalLpPool(X, p=2.0), TypeError, "attribute p takes an integer, not float"),
        (lambda: ops.Constant(value_ints=3), TypeError, "takes a list, not int"),
        (lambda: ops.Constant(value_int=2**63), OverflowError, "too (big|large)"),
        (lambda: ops.Sigmoid("x"), TypeError, "X must be an array"),
        (lambda: ops.Sigmoid([X, X]), TypeError, "X is a list that holds .*ndarray"),
        (lambda: ops.Sigmoid([[1], [1, 2]]), ValueError, "inhomogeneous"),
        (lambda: ops.Sigmoid(X, device=0), TypeError, "device must be"),
        (lambda: ops.Sigmoid(X, device="cuda"), opkiln.InvalidError, "choose from cpu, webgpu, reference"),
        (lambda: ops.Sigmoid(X, opset="13"), TypeError, "opset must be an integer"),
        (lambda: ops.Sigmoid(X, outputs=0), opkiln.InvalidError, "outputs is 0"),
        (lambda: ops.Sigmoid(X, opset=999), NotImplementedError, "opset 999 is newer"),
        (lambda: ops.Sigmoid(X.astype(int)), ValueError, "Sigmoid: X is int64"),
        (lambda: ops.Sigmoid(np.zeros([1] * 17)), opkiln.UnsupportedError, "rank 17"),
        (lambda: ops.Constant(value_strings=["a"]), opkiln.Error, "string tensors"),
        (lambda: ops.Sigmoid(np.broadcast_to(ONES[0], 2**47)), MemoryError, None),
        (lambda: opkiln.Device("webgpu", adapter="no such adapter"), RuntimeError, "adapter"),
        (lambda: ops.Sigmoidal, AttributeError, "no operator named 'Sigmoidal'"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_similar_calls_do_not_share_a_plan():
    square = np.arange(1, 10, dtype=np.float32).reshape(3, 3)
    for _ in range(2):
        for x in (square, square.T, square[::-1], square.astype(np.int32), square.ravel(), square[:2]):
            assert_array_equal(ops.Shrink(x), x, strict=True)
        assert [ops.Shrink(4.0, **each) for each in ({"bias": 1.0}, {"lambd": 1.0}, {"bias": 2.0})] == [3, 4, 2]
        assert [np.signbit(ops.Constant(value_float=zero)) for zero in (0.0, -0.0)] == [False, True]
        assert ops.Constant(value_int=-1) == -1
        with pytest.raises(OverflowError):
            ops.Constant(value_int=2**64)


@pytest.mark.parametrize("value", [[1, 2], list(range(500)), np.arange(2)], ids=["list", "long list", "array"])
def test_a_changed_attribute_is_seen(value):
    name = "value" if isinstance(value, np.ndarray) else "value_ints"
    for last in (7, 8):
        value[-1] = last
        assert_array_equal(ops.Constant(**{name: value}), value)


def test_plans_are_bounded_and_can_be_released(gpu):
    cpu = opkiln.Device(threads=1)
    for size in range(700):
        ops.Sigmoid(np.zeros(size, np.float32), device=cpu)
    assert cpu.memory_use().plans == 512

    own = opkiln.Device("webgpu")
    before = own.memory_use().live_bytes
    ops.Constant(value_ints=[1, 2, 3], device=own)
    assert own.memory_use().live_bytes > before
    own.release_memory()
    use = own.memory_use()
    assert (use.plans, use.live_bytes, use.pooled_bytes) == (0, before, 0)


def test_calls_leave_reference_counts_alone():
    x, out, cpu, bias = X.copy(), X.copy(), opkiln.Device(threads=1), float("1.5")
    held = opkiln.tensor(x, device=cpu)

    def counts():
        for _ in range(50):
            ops.Shrink(held, bias=bias)
            ops.Shrink(x, out=(out,), device=cpu)
            ops.Shrink([bias], bias=bias)
            with pytest.raises(ValueError, match="out has"):
                ops.Shrink(x[0], out=out)
        return [sys.getrefcount(each) for each in (x, out, cpu, bias, held)]

    assert counts() == counts()
