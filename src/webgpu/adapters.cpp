#include "webgpu/adapters.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "core/error.hpp"
#include "core/fork.hpp"

namespace opkiln {
namespace webgpu {
namespace {

struct Adapter {
  Handle<WGPUAdapter> handle;
  DeviceInfo info;
  int rank;  // Lower is preferred.
};

// One for the process, and never released: unloading some Vulkan drivers crashes.
WGPUInstance instance() {
  static const std::uint64_t generation = fork_generation();
  if (generation != fork_generation())
    fail(Error::Kind::device, "WebGPU cannot be used after fork() if the parent used it");
  static WGPUInstanceImpl* const shared = [] {
    // Left to itself, wgpu-native falls back to OpenGL.
    WGPUInstanceExtras extras{.chain = {.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
                              .backends = WGPUInstanceBackend_Primary,
                              .flags = WGPUInstanceFlag_DiscardHalLabels};
    const WGPUInstanceDescriptor descriptor{.nextInChain = &extras.chain};
    return wgpuCreateInstance(&descriptor);
  }();
  return shared;
}

Adapter describe(WGPUAdapter handle) {
  WGPUAdapterInfo info{};
  wgpuAdapterGetInfo(handle, &info);
  const std::string_view api = info.backendType == WGPUBackendType_Metal   ? "Metal"
                               : info.backendType == WGPUBackendType_D3D12 ? "D3D12"
                                                                           : "Vulkan";
  const bool software = info.adapterType == WGPUAdapterType_CPU;
  const int rank = software                                            ? 3
                   : info.adapterType == WGPUAdapterType_DiscreteGPU   ? 0
                   : info.adapterType == WGPUAdapterType_IntegratedGPU ? 1
                                                                       : 2;
  Adapter adapter{Handle<WGPUAdapter>(handle),
                  {DeviceKind::webgpu, std::string(text_of(info.device)),
                   fmt::format("{}, {}", api, text_of(info.description)), software},
                  rank};
  wgpuAdapterInfoFreeMembers(info);
  return adapter;
}

std::vector<Adapter> enumerate() {
  const WGPUInstanceEnumerateAdapterOptions options{.backends = WGPUInstanceBackend_Primary};
  std::vector<WGPUAdapter> handles(wgpuInstanceEnumerateAdapters(instance(), &options, nullptr));
  if (!handles.empty()) wgpuInstanceEnumerateAdapters(instance(), &options, handles.data());
  std::vector<Adapter> found(handles.size());
  std::ranges::transform(handles, found.begin(), describe);
  std::ranges::stable_sort(found, {}, &Adapter::rank);
  return found;
}

Adapter choose(std::string_view wanted) {
  if (const char* variable = std::getenv("OPKILN_ADAPTER"); wanted.empty() && variable != nullptr) wanted = variable;
  std::vector<Adapter> found = enumerate();
  if (found.empty()) fail(Error::Kind::device, "there is no WebGPU adapter: install a Vulkan driver, or use the CPU");
  std::size_t number = 0;
  const char* const end = std::to_address(wanted.end());
  const bool is_number =
      std::from_chars(std::to_address(wanted.begin()), end, number).ptr == end && number < found.size();
  const auto same_letter = [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); };
  std::vector<std::string> names;
  for (Adapter& adapter : found) {
    const bool named = !std::ranges::search(adapter.info.name, wanted, same_letter).empty();
    if (is_number ? number == names.size() : named) return std::move(adapter);
    names.push_back(fmt::format("{}: {}", names.size(), adapter.info.name));
  }
  fail(Error::Kind::device, "no WebGPU adapter matches {:?}; there are {}", wanted, fmt::join(names, ", "));
}

// What a request with no limits should give, spelled out because wgpu-native then gives more.
WGPULimits default_limits(WGPULimits limits) {
  limits.maxStorageBuffersPerShaderStage = 8;
  limits.maxUniformBufferBindingSize = 64 << 10;
  limits.maxStorageBufferBindingSize = 128 << 20;
  limits.minUniformBufferOffsetAlignment = limits.minStorageBufferOffsetAlignment = 256;
  limits.maxBufferSize = 256 << 20;
  limits.maxComputeWorkgroupStorageSize = 16 << 10;
  limits.maxComputeInvocationsPerWorkgroup = limits.maxComputeWorkgroupSizeX = limits.maxComputeWorkgroupSizeY = 256;
  limits.maxComputeWorkgroupSizeZ = 64;
  limits.maxComputeWorkgroupsPerDimension = 65535;
  return limits;
}

}  // namespace

OpenedDevice open_device(const DeviceOptions& options) {
  const Adapter adapter = choose(options.adapter);
  WGPULimits limits{};
  wgpuAdapterGetLimits(adapter.handle.get(), &limits);
  if (options.baseline) limits = default_limits(limits);

  WGPUDeviceDescriptor descriptor{.requiredLimits = &limits};
  if (!options.baseline && wgpuAdapterHasFeature(adapter.handle.get(), subgroup_feature) != 0) {
    descriptor.requiredFeatureCount = 1;
    descriptor.requiredFeatures = &subgroup_feature;
  }
  // Without these wgpu-native aborts. Errors are caught by the scopes around each call instead.
  descriptor.uncapturedErrorCallbackInfo.callback = [](const WGPUDevice*, WGPUErrorType, WGPUStringView, void*, void*) {
  };
  descriptor.deviceLostCallbackInfo.mode = WGPUCallbackMode_AllowSpontaneous;
  descriptor.deviceLostCallbackInfo.callback = [](const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView, void*,
                                                  void*) {};

  OpenedDevice opened{nullptr, adapter.info};
  std::string problem;
  const auto receive = [](WGPURequestDeviceStatus, WGPUDevice device, WGPUStringView message, void* result,
                          void* text) {
    static_cast<OpenedDevice*>(result)->device.reset(device);
    *static_cast<std::string*>(text) = text_of(message);
  };
  // wgpu-native calls back before it returns.
  wgpuAdapterRequestDevice(adapter.handle.get(), &descriptor,
                           {nullptr, WGPUCallbackMode_AllowSpontaneous, receive, &opened, &problem});
  if (!opened.device) fail(Error::Kind::device, "{} could not be opened: {}", adapter.info.name, problem);
  if (options.baseline) opened.info.details += ", default limits";
  return opened;
}

}  // namespace webgpu

std::vector<DeviceInfo> adapters() {
  std::vector<DeviceInfo> infos;
  for (webgpu::Adapter& adapter : webgpu::enumerate()) infos.push_back(std::move(adapter.info));
  return infos;
}

}  // namespace opkiln
