#include "options.hpp"

#include <fmt/base.h>

namespace opkiln::cli {

Device open_device(const CommonOptions& options, DeviceKind kind) {
  DeviceOptions chosen = options.device;
  chosen.kind = kind;
  Device device(chosen);
  if (kind == DeviceKind::webgpu && device.info().software) {
    fmt::print(stderr, "note: WebGPU is on a software adapter, not a GPU: {}\n", device.info().name);
  }
  return device;
}

Device open_device(const CommonOptions& options) {
  if (!options.kind && (options.device.baseline || !options.device.adapter.empty())) {
    fmt::print(stderr, "warning: running on the CPU; --adapter and --baseline need --device webgpu\n");
  }
  return open_device(options, options.kind.value_or(DeviceKind::cpu));
}

}  // namespace opkiln::cli
