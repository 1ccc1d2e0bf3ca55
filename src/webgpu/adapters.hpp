#pragma once

#include "opkiln/device.hpp"
#include "webgpu/handle.hpp"

namespace opkiln::webgpu {

// The one optional feature that is asked for, where the adapter has it.
inline const auto subgroup_feature = static_cast<WGPUFeatureName>(WGPUNativeFeature_Subgroup);

struct OpenedDevice {
  Handle<WGPUDevice> device;
  DeviceInfo info;
};

// Opens the adapter that the options choose, with all its limits unless they ask for the baseline.
OpenedDevice open_device(const DeviceOptions& options);

}  // namespace opkiln::webgpu
