#include "dlpack.hpp"

#include <dlpack/dlpack.h>

#include "arrays.hpp"

namespace opkiln::python {
namespace {

struct Contents {
  DLTensor* tensor;
  bool writable;
};

Contents contents_of(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0) {
    return {&static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"))->dl_tensor, true};
  }
  auto* managed = static_cast<DLManagedTensorVersioned*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  if (managed == nullptr) nb::raise_python_error();
  if (managed->version.major != 1) unsupported("DLPack {} is unsupported", managed->version.major);
  // Writing to a copy would be lost on the object's owner.
  return {&managed->dl_tensor, (managed->flags & (DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED)) == 0};
}

DLDataTypeCode code_of(DType dtype) {
  if (dtype == DType::boolean) return kDLBool;
  if (dtype == DType::bfloat16) return kDLBfloat;
  if (dtype == DType::float8_e4m3fn) return kDLFloat8_e4m3fn;
  if (dtype == DType::float8_e4m3fnuz) return kDLFloat8_e4m3fnuz;
  if (dtype == DType::float8_e5m2) return kDLFloat8_e5m2;
  if (dtype == DType::float8_e5m2fnuz) return kDLFloat8_e5m2fnuz;
  if (dtype == DType::float8_e8m0fnu) return kDLFloat8_e8m0fnu;
  if (is_float(dtype)) return kDLFloat;
  return is_signed_integer(dtype) ? kDLInt : kDLUInt;
}

DType dtype_from_dlpack(DLDataType type) {
  for (const DType dtype : all_dtypes()) {
    if (is_packed(dtype)) continue;
    if (type.code == code_of(dtype) && type.bits == 8 * size_of(dtype) && type.lanes == 1) return dtype;
  }
  wrong_type("opkiln has no element type for DLPack's code {} with {} bits; it has {}", type.code, type.bits,
             fmt::join(all_dtypes(), ", "));
}

nb::object capsule_of(nb::handle object) {
  const nb::object method = object.attr("__dlpack__");
  try {
    return method(nb::arg("max_version") = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return method();  // Before DLPack 1.0 there was no such keyword.
}

}  // namespace

nb::object array_from_dlpack(nb::handle object) {
  nb::object capsule = capsule_of(object);
  const auto [tensor, writable] = contents_of(capsule);
  const DLDeviceType place = tensor->device.device_type;
  require(place == kDLCPU || place == kDLCUDAHost || place == kDLROCMHost,
          "a {} on DLPack device type {} is not in host memory: move it to the CPU first", class_of(object),
          static_cast<int>(place));
  const DType dtype = dtype_from_dlpack(tensor->dtype);
  Shape byte_strides;
  for (int axis = 0; tensor->strides != nullptr && axis < tensor->ndim; ++axis) {
    byte_strides.push_back(tensor->strides[axis] * static_cast<std::int64_t>(size_of(dtype)));
  }
  // The capsule keeps its name, so its own destructor releases the memory once the array lets go of it.
  return array_over(static_cast<char*>(tensor->data) + tensor->byte_offset, dtype,
                    {tensor->shape, static_cast<std::size_t>(tensor->ndim)},
                    byte_strides.empty() ? nullptr : byte_strides.data(), writable, std::move(capsule));
}

nb::object array_to_dlpack(nb::handle array, const nb::dict& options) {
  const DType dtype = dtype_of_array(array);
  if (is_packed(dtype)) throw nb::buffer_error("DLPack packs elements of 4 and 2 bits, and NumPy does not");
  const nb::object bits = array.attr("view")(fmt::format("u{}", size_of(dtype)).c_str());
  nb::object capsule = bits.attr("__dlpack__")(**options);
  contents_of(capsule).tensor->dtype.code = code_of(dtype);
  return capsule;
}

}  // namespace opkiln::python
