// Sharing an application's own WebGPU device and buffers. They must come from the wgpu-native library that opkiln uses.
#pragma once

#include <cstdint>
#include <span>

#include "opkiln/device.hpp"

// As webgpu.h declares them.
using WGPUBuffer = struct WGPUBufferImpl*;
using WGPUCommandEncoder = struct WGPUCommandEncoderImpl*;
using WGPUDevice = struct WGPUDeviceImpl*;

namespace opkiln::webgpu {

// A Device that runs on the application's device and queue, and holds a reference to them. Each run is submitted before
// it returns, so the application's later submits see its results. Do not destroy the WGPUDevice while it is in use, or
// push error scopes on it from another thread during a call.
Device adopt(WGPUDevice device);

// The WGPUDevice behind a WebGPU Device, valid as long as that is.
WGPUDevice handle_of(const Device& device);

// A dense tensor in the application's buffer, not copied. It holds a reference to the buffer, which must belong to the
// device and have the Storage usage, and CopySrc if the tensor is read back. The offset must be a multiple of the
// device's minStorageBufferOffsetAlignment, 256 by default. Bytes outside the tensor never change.
Tensor wrap(const Device& device, WGPUBuffer buffer, std::uint64_t offset, DType dtype, Shape shape);

struct BufferLocation {
  WGPUBuffer buffer;
  std::uint64_t offset;
};

// Where a tensor on a GPU is, for the application's own shaders. Submits the work that is queued on its device. The
// buffer is the tensor's only while the tensor lives.
BufferLocation locate(const Tensor& tensor);

// Adds one compute pass that runs the plan to the application's encoder, which must have no pass open. Does not submit
// it. Every tensor must be on the plan's device, and tensors from Device::empty or upload must live until the submit.
// An output may be an input only where each element is computed from the one that it replaces.
void record(const Plan& plan, WGPUCommandEncoder encoder, std::span<const Tensor> inputs,
            std::span<const Tensor> outputs);

}  // namespace opkiln::webgpu
