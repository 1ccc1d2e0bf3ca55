"""ONNX operators on any GPU through WebGPU, and on any CPU through SIMD.

y = opkiln.ops.Shrink(x, lambd=1.5)                          # NumPy or DLPack in, NumPy out
t = opkiln.ops.Sigmoid(opkiln.tensor(x, device="webgpu"))    # on the GPU until t.numpy()
"""

from . import ops
from ._core import (
    Device,
    DeviceError,
    DeviceInfo,
    Error,
    FileError,
    InvalidError,
    MemoryUse,
    Tensor,
    UnsupportedError,
    __version__,
    adapters,
    device,
    simd_targets,
    tensor,
)

__all__ = [
    "Device",
    "DeviceError",
    "DeviceInfo",
    "Error",
    "FileError",
    "InvalidError",
    "MemoryUse",
    "Tensor",
    "UnsupportedError",
    "__version__",
    "adapters",
    "device",
    "ops",
    "simd_targets",
    "tensor",
]
