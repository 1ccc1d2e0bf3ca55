#include "tensor.hpp"

#include <dlpack/dlpack.h>

#include "arrays.hpp"
#include "device.hpp"
#include "dlpack.hpp"
#include "operands.hpp"

namespace opkiln::python {
namespace {

using namespace nb::literals;

PyObject* tensor_class = nullptr;

// A tensor's own array is never handed out or taken over, since its holder could reshape it in place.
nb::object plain_view(nb::handle array) { return owned(PyArray_View(raw(array), nullptr, &PyArray_Type)); }

// A private copy. NumPy refuses to make an array writable whose memory it does not own.
TensorObject constant_on_host(nb::handle device, nb::handle array) {
  const Tensor constant = tensor_of(array).copy().as_constant();
  nb::object view = array_sharing(constant);
  PyArray_CLEARFLAGS(raw(view), NPY_ARRAY_WRITEABLE);
  return {.device = nb::borrow(device), .array = std::move(view), .constant = constant};
}

TensorObject make_tensor(nb::handle data, nb::handle device, bool constant) {
  const TensorObject* const source = as_tensor(data);
  const nb::handle target = !device.is_none()   ? resolve_device(device)
                            : source != nullptr ? nb::handle(source->device)
                                                : shared_device(DeviceKind::cpu);
  if (source != nullptr && source->device.is(target) && (source->constant || !constant)) return *source;
  constant |= source != nullptr && source->constant;
  const nb::object array = to_array(data, "data");
  if (!device_object(target).is_gpu) {
    return constant ? constant_on_host(target, array) : TensorObject{nb::borrow(target), plain_view(array)};
  }
  const Tensor view = tensor_of(array);
  const Device& gpu = device_object(target).device;
  const Tensor uploaded = without_gil([&] { return gpu.upload(constant ? view.as_constant() : view); });
  return {.device = nb::borrow(target), .on_gpu = uploaded, .constant = constant ? uploaded : Tensor()};
}

nb::object shape_of_tensor(const TensorObject& self) {
  if (!self.on_gpu) return self.array.attr("shape");
  nb::list dimensions;
  for (const std::int64_t dimension : self.on_gpu.shape()) dimensions.append(dimension);
  return nb::tuple(dimensions);
}

nb::object dtype_of_tensor(const TensorObject& self) {
  return nb::borrow(numpy_dtype(self.on_gpu ? self.on_gpu.dtype() : dtype_of_array(self.array)));
}

nb::object as_array(const TensorObject& self, nb::handle dtype, nb::handle copy) {
  require(!self.on_gpu || !copy.is(Py_False), "a tensor on a GPU cannot become an array without a copy");
  const nb::object asarray = nb::module_::import_("numpy").attr("asarray");
  return asarray(to_numpy(self), dtype, "copy"_a = self.on_gpu ? nb::handle(Py_None) : copy);
}

nb::object export_dlpack(const TensorObject& self, const nb::kwargs& options) {
  if (self.on_gpu) throw nb::buffer_error("DLPack cannot share a tensor on a GPU: call numpy() first");
  return array_to_dlpack(self.array, options);
}

}  // namespace

const TensorObject* as_tensor(nb::handle object) {
  return object.type().is(tensor_class) && nb::inst_ready(object) ? nb::inst_ptr<TensorObject>(object) : nullptr;
}

TensorObject empty_tensor(nb::handle device, DType dtype, const Shape& shape) {
  const DeviceObject& target = device_object(device);
  if (!target.is_gpu) return {.device = nb::borrow(device), .array = empty_array(dtype, shape)};
  return {.device = nb::borrow(device), .on_gpu = without_gil([&] { return target.device.empty(dtype, shape); })};
}

nb::object to_numpy(const TensorObject& tensor) {
  if (!tensor.on_gpu) return plain_view(tensor.array);
  return array_sharing(without_gil([&] { return tensor.on_gpu.copy(); }));
}

void define_tensor(nb::module_& module) {
  nb::class_<TensorObject> type(module, "Tensor", nb::is_final(),
                                "Elements that stay on a device between calls. opkiln.tensor() makes one.");
  tensor_class = type.ptr();
  type.def_prop_ro("shape", shape_of_tensor)
      .def_prop_ro("dtype", dtype_of_tensor)
      .def_prop_ro("constant", [](const TensorObject& self) { return static_cast<bool>(self.constant); })
      .def_ro("device", &TensorObject::device)
      .def("numpy", to_numpy, "Shares a host tensor's memory. For one on a GPU, waits for its values and copies them.")
      .def("__array__", as_array, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack__", export_dlpack)
      .def("__dlpack_device__",
           [](const TensorObject& self) {
             return nb::make_tuple(static_cast<int>(self.on_gpu ? kDLWebGPU : kDLCPU), 0);
           })
      .def("__repr__", [](const TensorObject& self) {
        return nb::str("<opkiln.Tensor {}{} on {}>")
            .format(dtype_of_tensor(self), nb::list(shape_of_tensor(self)), self.device.attr("kind"));
      });
  module.def("tensor", make_tensor, "data"_a, "device"_a = nb::none(), nb::kw_only(), "constant"_a = false,
             "A Tensor with these elements, on `device`, else on their own device, else on the CPU.\n\n"
             "Memory that is already there is shared. Python floats become float32, and integers int64.\n\n"
             "A constant tensor is a private, read-only copy, which operators pack only once as weights.");
}

}  // namespace opkiln::python
