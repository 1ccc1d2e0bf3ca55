// The options that every command takes.
#pragma once

#include <optional>

#include "opkiln/device.hpp"

namespace opkiln::cli {

struct CommonOptions {
  std::optional<DeviceKind> kind;  // --device
  DeviceOptions device;            // All but its kind.
  bool json = false;
};

// Says on stderr if WebGPU is on a software adapter, since its speed is then no guide to a GPU's.
Device open_device(const CommonOptions& options, DeviceKind kind);

// The device that --device names, or else the CPU.
Device open_device(const CommonOptions& options);

}  // namespace opkiln::cli
