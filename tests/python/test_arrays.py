"""The layouts and types of arrays, as inputs and as out=. Shrink with bias 1 is exact, so results compare equal."""

import array
import gc
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opkiln
from opkiln import ops


def shrunk(x):
    wide = np.asarray(x).astype(np.float64)
    return np.where(np.abs(wide) > 0.5, wide - np.sign(wide), 0).astype(x.dtype.newbyteorder("="))


def block():
    return np.arange(-30, 30, dtype=np.float32).reshape(3, 4, 5)


def unaligned(x):
    result = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    result[...] = x
    assert not result.flags.aligned
    return result


def record_field(x):
    records = np.zeros(x.shape, [("value", x.dtype), ("flag", np.uint8)])
    records["value"] = x
    return records["value"]


WRITABLE_LAYOUTS = {
    "dense": lambda x: x,
    "fortran": np.asfortranarray,
    "transposed": lambda x: x.transpose(1, 2, 0),
    "stepped": lambda x: x[:, ::2, 1::3],
    "reversed": lambda x: x[::-1, :, ::-1],
    "scalar": lambda x: x[2, 1, 3, ...],
    "empty": lambda x: x[:, :0],
    "rank 8": lambda x: x.reshape(1, 3, 1, 2, 2, 1, 5, 1),
    "unaligned": unaligned,
    "record field": record_field,
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
}
LAYOUTS = WRITABLE_LAYOUTS | {
    "read-only": lambda x: np.frombuffer(x.tobytes(), x.dtype),
    "broadcast": lambda x: np.broadcast_to(x[0, :, :1], (3, 4, 5)),
    "numpy scalar": lambda x: x[0, 0, 0],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_input_layouts(device, layout):
    x = LAYOUTS[layout](block())
    for _ in range(2):
        y = ops.Shrink(x, bias=1, device=device)
        assert type(y) is np.ndarray and y.flags.c_contiguous and y.flags.writeable
        assert_array_equal(y, shrunk(x), strict=True)


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
def test_out_layouts(device, layout):
    x = WRITABLE_LAYOUTS[layout](block())
    expected = shrunk(x)
    out = WRITABLE_LAYOUTS[layout](np.full_like(block(), 99))
    assert ops.Shrink(x, bias=1, out=out, device=device) is out
    assert_array_equal(out, expected)
    ops.Shrink(x, bias=1, out=x, device=device)
    assert_array_equal(x, expected)


def test_out_may_overlap_the_input(device):
    memory = np.arange(5001, dtype=np.float32)
    expected = shrunk(memory[:-1])
    ops.Shrink(memory[:-1], bias=1, out=memory[1:], device=device)
    assert_array_equal(memory[1:], expected)


@pytest.mark.parametrize("dtype", [*"bBhHiIlLqQef"])
def test_element_types(device, dtype):
    x = np.array([0, 1, 100], dtype)
    assert_array_equal(ops.Shrink(x, bias=1, device=device), np.array([0, 0, 99], dtype), strict=True)


def test_bfloat16(device):
    y = ops.Sigmoid(np.array([0, 1, 200, 1, -200], ml_dtypes.bfloat16)[::2], device=device)
    assert y.dtype == ml_dtypes.bfloat16
    assert y.tolist() == [0.5, 1, 0]


def test_objects_with_a_buffer():
    assert_array_equal(ops.Shrink(array.array("d", [-2, 3]), bias=1), np.array([-1.0, 2.0]), strict=True)


@pytest.mark.parametrize("dtype", [np.complex64, object, "U3", "datetime64[s]", np.dtypes.StringDType()])
def test_other_element_types_are_refused(dtype):
    with pytest.raises(TypeError, match="Sigmoid: opkiln has no element type"):
        ops.Sigmoid(np.zeros(3, dtype))


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (np.frombuffer(bytes(12), np.float32), ValueError, "out is read-only"),
        (np.zeros(3), ValueError, r"output 0 is float32\[3\], but out has float64\[3\]"),
        (np.zeros((3, 1), np.float32), ValueError, r"out has float32\[3, 1\]"),
        ((None, None), ValueError, "the call has 1 outputs, but out has 2"),
        (np.float32(1), TypeError, "out must hold arrays or tensors"),
        ([[0.0, 0.0, 0.0]], TypeError, "out must hold arrays or tensors, not list"),
    ],
)
def test_bad_out(out, error, message):
    with pytest.raises(error, match=message):
        ops.Sigmoid(np.zeros(3, np.float32), out=out)


def test_a_strided_call_needs_only_its_pooled_output():
    cpu = opkiln.device()
    x = np.ones((1024, 1024), np.float32).T[::-1]
    gc.collect()
    cpu.release_memory()
    before = cpu.memory_use().live_bytes
    tracemalloc.start()
    y = ops.Shrink(x)
    _, numpy_peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert numpy_peak < x.nbytes // 8
    assert (cpu.memory_use().live_bytes - before, cpu.memory_use().pooled_bytes) == (x.nbytes, 0)

    address, row = y.ctypes.data, y[5]
    del y
    assert cpu.memory_use().pooled_bytes == 0 and row.min() == 1
    del row
    assert ops.Shrink(x).ctypes.data == address
