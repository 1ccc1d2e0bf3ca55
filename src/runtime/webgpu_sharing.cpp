#include "core/error.hpp"
#include "opkiln/webgpu.hpp"
#include "runtime/state.hpp"
#include "webgpu/gpu_backend.hpp"

namespace opkiln::webgpu {
namespace {

const GpuBackend& gpu_backend(const Backend& backend) {
  require(backend.info().kind == DeviceKind::webgpu, "the device is {}, not webgpu", name_of(backend.info().kind));
  return static_cast<const GpuBackend&>(backend);
}

}  // namespace

Device adopt(WGPUDevice device) {
  require(device != nullptr, "the WGPUDevice is null");
  wgpuDeviceAddRef(device);
  const DeviceInfo info{DeviceKind::webgpu, "the application's device", "adopted"};
  return Device(std::make_shared<Device::State>(
      std::make_shared<GpuBackend>(Handle<WGPUDevice>(device), info, DeviceOptions(), true)));
}

WGPUDevice handle_of(const Device& device) { return gpu_backend(*device.state().backend).heap()->gpu.device(); }

Tensor wrap(const Device& device, WGPUBuffer buffer, std::uint64_t offset, DType dtype, Shape shape) {
  const std::shared_ptr<Heap>& heap = gpu_backend(*device.state().backend).heap();
  require(buffer != nullptr, "the WGPUBuffer is null");
  require((wgpuBufferGetUsage(buffer) & WGPUBufferUsage_Storage) != 0, "the buffer lacks the Storage usage");
  const std::uint32_t alignment = heap->gpu.limits().minStorageBufferOffsetAlignment;
  require(offset % alignment == 0, "offset {} is not a multiple of {}, as this device needs", offset, alignment);
  const std::int64_t bytes = static_cast<std::int64_t>(size_of(dtype, element_count(shape)));
  const std::uint64_t size = wgpuBufferGetSize(buffer);
  require(offset <= size && static_cast<std::uint64_t>(round_up(bytes, 4)) <= size - offset,
          "{}{} needs {} bytes from offset {}, but the buffer has {} in all", dtype, shape, round_up(bytes, 4), offset,
          size);
  wgpuBufferAddRef(buffer);
  return {{dtype, std::move(shape)},
          std::make_shared<GpuMemory>(heap, Handle<WGPUBuffer>(buffer), offset, bytes, GpuMemory::Origin::application)};
}

BufferLocation locate(const Tensor& tensor) {
  require(!tensor.on_host(), "the tensor is not on a GPU");
  const auto& memory = static_cast<const GpuMemory&>(*tensor.device_memory());
  const auto lock = memory.heap().gpu.lock();
  memory.heap().gpu.submit();
  return {memory.range().buffer, memory.range().offset};
}

void record(const Plan& plan, WGPUCommandEncoder encoder, std::span<const Tensor> inputs,
            std::span<const Tensor> outputs) {
  const Plan::State& state = plan.state();
  gpu_backend(*state.backend);
  require(
      state.assumptions.empty() ||
          std::ranges::none_of(state.assumptions, [](const auto& assumed) { return assumed.computation.has_value(); }),
      "a plan whose shapes depend on its data cannot be recorded");
  require(encoder != nullptr, "the WGPUCommandEncoder is null");
  std::vector<Binding> bindings(state.inputs.size() + state.outputs.size());
  state.bind(inputs, outputs, bindings.data());
  require(std::ranges::count(bindings, nullptr, &Binding::memory) == 0,
          "a recorded run cannot take a tensor on the host");
  const Binding* const output_bindings = bindings.data() + state.inputs.size();
  require(!state.overwrites_input(bindings.data(), output_bindings),
          "an output overlaps an input that is still needed");
  static_cast<const GpuExecutable&>(*state.executable).record(encoder, bindings.data(), output_bindings);
}

}  // namespace opkiln::webgpu
