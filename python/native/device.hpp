// opkiln.Device
#pragma once

#include "interpreter.hpp"
#include "opkiln/device.hpp"
#include "recent_plans.hpp"

namespace opkiln::python {

struct DeviceObject {
  explicit DeviceObject(Device opened) : device(std::move(opened)), is_gpu(device.state().backend->has_memory()) {}

  Device device;
  bool is_gpu;
  RecentPlans plans;
};

// `device` must be an opkiln.Device.
inline DeviceObject& device_object(nb::handle device) { return *nb::inst_ptr<DeviceObject>(device); }

// The opkiln.Device that a kind's name stands for. It opens on first use and is never closed.
nb::handle shared_device(DeviceKind kind);

// The opkiln.Device for a `device=` argument: itself, or the shared one that it names.
nb::handle resolve_device(nb::handle argument);

void define_device(nb::module_& module);

}  // namespace opkiln::python
