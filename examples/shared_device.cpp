// A renderer with its own WebGPU device and buffer has opkiln work on them, within its own command encoder.
#include <webgpu.h>

#include <array>
#include <cstdio>
#include <opkiln/opkiln.hpp>
#include <opkiln/webgpu.hpp>

namespace {

// wgpu-native calls back before a request returns.
WGPUDevice open_device(WGPUInstance instance) {
  WGPUAdapter adapter = nullptr;
  const auto keep_adapter = [](WGPURequestAdapterStatus, WGPUAdapter found, WGPUStringView, void* out, void*) {
    *static_cast<WGPUAdapter*>(out) = found;
  };
  wgpuInstanceRequestAdapter(instance, nullptr, {nullptr, WGPUCallbackMode_AllowSpontaneous, keep_adapter, &adapter});
  if (adapter == nullptr) return nullptr;
  WGPUDevice device = nullptr;
  const auto keep_device = [](WGPURequestDeviceStatus, WGPUDevice opened, WGPUStringView, void* out, void*) {
    *static_cast<WGPUDevice*>(out) = opened;
  };
  wgpuAdapterRequestDevice(adapter, nullptr, {nullptr, WGPUCallbackMode_AllowSpontaneous, keep_device, &device});
  wgpuAdapterRelease(adapter);
  return device;
}

void draw_frames(WGPUDevice device, WGPUQueue queue, WGPUBuffer arena) {
  // Two tensors at offsets in the renderer's buffer. Nothing is copied.
  const opkiln::Device gpu = opkiln::webgpu::adopt(device);
  const std::array inputs = {opkiln::webgpu::wrap(gpu, arena, 256, opkiln::DType::float32, {3})};
  const std::array outputs = {opkiln::webgpu::wrap(gpu, arena, 512, opkiln::DType::float32, {3})};
  const opkiln::Plan plan = gpu.prepare_for({"Shrink", {{"bias", 1}}}, inputs);

  for (const float time : {2.0F, 3.0F}) {
    const std::array<float, 3> samples = {-time, 0, time};
    wgpuQueueWriteBuffer(queue, arena, 256, samples.data(), sizeof(samples));

    WGPUCommandEncoder encoder = wgpuDeviceCreateCommandEncoder(device, nullptr);
    // The renderer's own passes go before and after this line.
    opkiln::webgpu::record(plan, encoder, inputs, outputs);
    WGPUCommandBuffer commands = wgpuCommandEncoderFinish(encoder, nullptr);
    wgpuQueueSubmit(queue, 1, &commands);
    wgpuCommandBufferRelease(commands);
    wgpuCommandEncoderRelease(encoder);

    const opkiln::Tensor result = outputs[0].to_host();
    for (const float value : result.values<float>()) std::printf("%g ", value);
    std::printf("\n");
  }
}

}  // namespace

int main() {
  WGPUInstance instance = wgpuCreateInstance(nullptr);
  WGPUDevice device = open_device(instance);
  if (device == nullptr) {
    std::fprintf(stderr, "there is no WebGPU adapter\n");
    return 1;
  }
  WGPUQueue queue = wgpuDeviceGetQueue(device);
  const WGPUBufferDescriptor descriptor{
      .usage = WGPUBufferUsage_Storage | WGPUBufferUsage_CopyDst | WGPUBufferUsage_CopySrc, .size = 1024};
  WGPUBuffer arena = wgpuDeviceCreateBuffer(device, &descriptor);

  draw_frames(device, queue, arena);

  wgpuBufferRelease(arena);
  wgpuQueueRelease(queue);
  wgpuDeviceRelease(device);
  wgpuInstanceRelease(instance);
}
