"""opkiln.Tensor, opkiln.Device and DLPack."""

import gc
import weakref

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opkiln
from opkiln import ops


@pytest.fixture
def x():
    return np.arange(2, 8, dtype=np.float32).reshape(2, 3)


class Exporter:
    """Offers memory through DLPack alone."""

    def __init__(self, source):
        self.source = source

    def __dlpack__(self, **options):
        return self.source.__dlpack__(**options)


class OldExporter(Exporter):
    def __dlpack__(self, stream=None):
        return self.source.__dlpack__()


def test_results_stay_on_the_device(device, x):
    y = ops.Shrink(ops.Shrink(opkiln.tensor(x.T, device=device), bias=1), bias=1)
    assert (type(y), y.device, y.shape, y.dtype) == (opkiln.Tensor, device, (3, 2), np.float32)
    assert repr(y) == f"<opkiln.Tensor float32[3, 2] on {device.kind}>"
    assert_array_equal(y.numpy(), x.T - 2, strict=True)
    assert_array_equal(np.asarray(y, np.int64), (x.T - 2).astype(np.int64), strict=True)


@pytest.mark.parametrize("data", [np.float32(3), np.zeros((0, 2), np.int8), np.ones(3, ml_dtypes.bfloat16)], ids=repr)
def test_round_trip(device, data):
    assert_array_equal(opkiln.tensor(data, device=device).numpy(), data, strict=True)


def test_literals():
    dtypes = [opkiln.tensor(data).dtype for data in (True, [1, 2], [[1, 2.5]])]
    assert dtypes == [np.bool_, np.int64, np.float32]


def test_out_on_a_device_chooses_it(device, x):
    out = device.empty(x.shape, "float32")
    assert ops.Shrink(x, bias=1, out=out) is out
    device.synchronize()
    assert_array_equal(out.numpy(), x - 1)
    with pytest.raises(ValueError, match=r"out has float32\[2, 3\]"):
        ops.Shrink(x.T, out=out)


def test_host_and_gpu_operands_mix(gpu, x):
    resident = opkiln.tensor(x, device="webgpu")
    y = ops.BatchNormalization(resident, [2] * 3, np.zeros(3, np.float32), [0] * 3, [1] * 3, epsilon=0)
    assert y.device is gpu
    assert_array_equal(y.numpy(), 2 * x)
    assert_array_equal(ops.Shrink(resident, out=np.empty_like(x)), x)


def test_work_never_moves_silently(gpu, x):
    resident, other = opkiln.tensor(x, device=gpu), opkiln.Device("webgpu", baseline=True)
    for options in ({"device": "cpu"}, {"device": other}, {"out": other.empty(x.shape)}):
        with pytest.raises(ValueError, match="on another device"):
            ops.Sigmoid(resident, **options)
    assert opkiln.tensor(resident).device is gpu
    for target in (other, opkiln.device("cpu")):
        moved = opkiln.tensor(resident, device=target)
        assert moved.device is target
        assert_array_equal(moved.numpy(), x)


def test_a_tensor_keeps_its_device_open(gpu, x):
    resident = opkiln.tensor(x, device=opkiln.Device("webgpu", adapter=0))
    gc.collect()
    assert resident.device.info.name == opkiln.adapters()[0].name
    assert_array_equal(ops.Shrink(resident).numpy(), x)


def test_device_options():
    assert opkiln.device("cpu") is opkiln.device() is not opkiln.Device()
    oldest = opkiln.simd_targets()[-1]
    info = opkiln.Device("cpu", threads=3, simd=oldest).info
    assert (info.kind, info.name, info.details) == ("cpu", oldest, "3 threads")
    with pytest.raises(ValueError, match="threads is -1"):
        opkiln.Device(threads=-1)
    with pytest.raises(ValueError, match="negative dimension"):
        opkiln.device().empty([-1])


@pytest.mark.parametrize("exporter", [Exporter, OldExporter])
def test_dlpack_shares_memory_both_ways(exporter, x):
    view = x[::-1, ::2]
    back = np.from_dlpack(opkiln.tensor(exporter(view)))
    assert (back.ctypes.data, back.strides, back.dtype) == (view.ctypes.data, view.strides, view.dtype)
    out = np.empty_like(view)
    ops.Shrink(exporter(view), bias=1, out=exporter(out))
    assert_array_equal(out, view - 1)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float16, ml_dtypes.bfloat16])
def test_dlpack_element_types(dtype):
    data = np.array([0, 1], dtype)
    assert_array_equal(opkiln.tensor(Exporter(opkiln.tensor(data))).numpy(), data, strict=True)


def test_dlpack_memory_lives_as_long_as_the_tensor():
    source = np.ones(4, np.float32)
    watcher, held = weakref.ref(source), opkiln.tensor(Exporter(source))
    del source
    assert watcher() is not None
    del held
    assert watcher() is None


def test_dlpack_refusals(x):
    with pytest.raises(TypeError, match="no element type for DLPack"):
        ops.Sigmoid(Exporter(x.astype(complex)))
    x.flags.writeable = False
    for out in (Exporter(x), opkiln.tensor(x)):
        with pytest.raises(ValueError, match="read-only"):
            ops.Sigmoid(x, out=out)


def test_a_gpu_tensor_shares_no_host_memory(gpu, x):
    resident = opkiln.tensor(x, device=gpu)
    with pytest.raises(BufferError, match=r"call numpy\(\) first"):
        resident.__dlpack__()
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(resident, copy=False)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_torch(device, dtype):
    torch = pytest.importorskip("torch")
    source = torch.tensor([[0, 200], [-200, 0]], dtype=getattr(torch, dtype)).T
    assert torch.from_dlpack(opkiln.tensor(source)).data_ptr() == source.data_ptr()
    out = torch.empty(2, 2, dtype=source.dtype)
    assert ops.Sigmoid(source, out=out, device=device) is out
    assert out.tolist() == [[0.5, 0], [1, 0.5]]
    assert ops.Sigmoid(source[:0], device=device).shape == (0, 2)
