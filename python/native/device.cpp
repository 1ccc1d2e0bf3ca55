#include "device.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "tensor.hpp"

namespace opkiln::python {
namespace {

using namespace nb::literals;

PyObject* device_class = nullptr;

void open_device(DeviceObject* self, std::string_view kind, int threads,
                 const std::optional<std::variant<int, std::string>>& adapter, bool baseline,
                 const std::optional<std::string>& simd) {
  DeviceOptions options{.kind = device_kind_named(kind), .threads = threads, .simd = simd.value_or("")};
  if (adapter) options.adapter = std::visit([](const auto& value) { return fmt::to_string(value); }, *adapter);
  options.baseline = baseline;
  new (self) DeviceObject(without_gil([&] { return Device(options); }));
}

void define_records(nb::module_& module) {
  nb::class_<DeviceInfo>(module, "DeviceInfo", "What a device or an adapter is.")
      .def_prop_ro("kind", [](const DeviceInfo& self) { return name_of(self.kind); })
      .def_ro("name", &DeviceInfo::name, "The SIMD target or the adapter.")
      .def_ro("details", &DeviceInfo::details, "Threads; or the graphics API, the driver and the limits.")
      .def_ro("software", &DeviceInfo::software, "Whether this is a WebGPU adapter that runs on the CPU.")
      .def("__repr__", [](const DeviceInfo& self) {
        return fmt::format("DeviceInfo(kind={:?}, name={:?}, details={:?}, software={})", name_of(self.kind), self.name,
                           self.details, self.software ? "True" : "False");
      });
  nb::class_<MemoryUse>(module, "MemoryUse", "What a device holds. Host blocks under 64 KiB are not counted.")
      .def_ro("live_bytes", &MemoryUse::live_bytes, "In tensors and plans.")
      .def_ro("pooled_bytes", &MemoryUse::pooled_bytes, "Free, and kept for reuse.")
      .def_ro("plans", &MemoryUse::plans)
      .def_ro("pipelines", &MemoryUse::pipelines)
      .def("__repr__", [](const MemoryUse& self) {
        return fmt::format("MemoryUse(live_bytes={}, pooled_bytes={}, plans={}, pipelines={})", self.live_bytes,
                           self.pooled_bytes, self.plans, self.pipelines);
      });
}

}  // namespace

nb::handle shared_device(DeviceKind kind) {
  static std::array<PyObject*, 3> devices;
  PyObject*& device = devices.at(static_cast<std::size_t>(kind));
  if (device == nullptr) [[unlikely]] {
    const auto open = [kind] { return kind == DeviceKind::cpu ? Device() : Device({.kind = kind}); };
    nb::object opened = nb::cast(DeviceObject(without_gil(open)));
    // Another thread may have opened one meanwhile.
    if (device == nullptr) device = opened.release().ptr();
  }
  return device;
}

nb::handle resolve_device(nb::handle argument) {
  if (nb::isinstance<nb::str>(argument)) return shared_device(device_kind_named(text_of(argument)));
  if (!argument.type().is(device_class) || !nb::inst_ready(argument)) {
    wrong_type("device must be an opkiln.Device or a string such as \"webgpu\", not {}", class_of(argument));
  }
  return argument;
}

void define_device(nb::module_& module) {
  define_records(module);
  nb::class_<DeviceObject> type(module, "Device", nb::is_final(),
                                "Somewhere that operators run. Any number of threads may use it at once.");
  device_class = type.ptr();
  type.def("__init__", open_device, "kind"_a = "cpu", nb::kw_only(), "threads"_a = 0, "adapter"_a = nb::none(),
           "baseline"_a = false, "simd"_a = nb::none(),
           "Opens a new device of kind \"cpu\", \"webgpu\" or \"reference\".\n\n"
           "threads: CPU threads, the caller's included. 0 follows the process's affinity and quota.\n"
           "adapter: an index into adapters(), or part of a name. None is $OPKILN_ADAPTER, or else the first.\n"
           "baseline: keep to WebGPU's default limits, with no optional feature.\n"
           "simd: one of simd_targets(). None is the best.")
      .def_prop_ro("kind", [](const DeviceObject& self) { return name_of(self.device.info().kind); })
      .def_prop_ro("info", [](const DeviceObject& self) { return self.device.info(); })
      .def(
          "empty",
          [](nb::handle_t<DeviceObject> self, const Shape& shape, nb::handle dtype) {
            return empty_tensor(resolve_device(self), dtype_from_python(dtype), shape);
          },
          "shape"_a, "dtype"_a = "float32", "An uninitialised Tensor on this device.")
      .def(
          "synchronize", [](const DeviceObject& self) { without_gil([&] { self.device.synchronize(); }); },
          "Waits until all queued work is done, and raises if any of it failed.")
      .def("memory_use", [](const DeviceObject& self) { return without_gil([&] { return self.device.memory_use(); }); })
      .def(
          "release_memory",
          [](DeviceObject& self) {
            self.plans.clear();
            without_gil([&] { self.device.release_memory(); });
          },
          "Forgets all plans and gives pooled memory back to the system.")
      .def("__repr__", [](const DeviceObject& self) {
        const DeviceInfo& info = self.device.info();
        return fmt::format("<opkiln.Device {}: {}>", name_of(info.kind), info.name);
      });
  module.def(
      "device", [](nb::handle kind) { return nb::borrow(resolve_device(kind)); }, "kind"_a = "cpu",
      "The shared Device that a string such as \"webgpu\" stands for. It opens on first use.");
  module.def(
      "adapters", [] { return without_gil(adapters); },
      "The WebGPU adapters: discrete GPUs first, then integrated, then software.");
  module.def("simd_targets", simd_targets, "The SIMD targets that this build has and this CPU runs, best first.");
}

}  // namespace opkiln::python
