#define OPKILN_DEFINE_NUMPY_API
#include "arrays.hpp"

#include <array>

#include "core/number.hpp"
#include "core/shape.hpp"

namespace opkiln::python {
namespace {

// From this size the library pools memory. Below it, NumPy's allocator is quicker than a Tensor and a capsule.
constexpr std::size_t smallest_pooled = std::size_t{64} << 10;

static_assert(sizeof(npy_intp) == sizeof(std::int64_t));

nb::object new_array(DType dtype, std::span<const std::int64_t> shape, const std::int64_t* byte_strides, void* data,
                     int flags) {
  auto* descriptor = reinterpret_cast<PyArray_Descr*>(numpy_dtype(dtype).inc_ref().ptr());
  return owned(PyArray_NewFromDescr(&PyArray_Type, descriptor, static_cast<int>(shape.size()),
                                    reinterpret_cast<const npy_intp*>(shape.data()),
                                    reinterpret_cast<const npy_intp*>(byte_strides), data, flags, nullptr));
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) nb::raise_python_error();
}

// NumPy, ml_dtypes and opkiln give a type the same name, so neither direction needs a table of its own.
nb::handle numpy_dtype(DType dtype) {
  static std::array<PyObject*, 256> known;
  PyObject*& descriptor = known[static_cast<std::size_t>(dtype)];
  if (descriptor == nullptr) [[unlikely]] {
    const std::string name(name_of(dtype));
    const nb::module_ numpy = nb::module_::import_("numpy");
    if (!nb::hasattr(numpy, name.c_str())) nb::module_::import_("ml_dtypes");
    descriptor = numpy.attr("dtype")(name.c_str()).release().ptr();
  }
  return descriptor;
}

DType dtype_from_numpy(PyArray_Descr* descriptor) {
  // By type number: NumPy's own start at 0, and those of packages at 256.
  static std::array<std::optional<DType>, 512> known;
  const auto number = static_cast<std::size_t>(descriptor->type_num);
  if (number < known.size() && known[number]) [[likely]] {
    return *known[number];
  }
  const nb::str name(nb::handle(reinterpret_cast<PyObject*>(descriptor)).attr("name"));
  const std::optional<DType> dtype = dtype_named(name.c_str());
  if (!dtype) wrong_type("opkiln has no element type {}; it has {}", name.c_str(), fmt::join(all_dtypes(), ", "));
  if (number < known.size()) known[number] = dtype;
  return *dtype;
}

DType dtype_from_python(nb::handle specification) {
  if (nb::isinstance<nb::str>(specification)) {
    if (const auto dtype = dtype_named(nb::str(specification).c_str())) return *dtype;
  }
  const nb::object descriptor = nb::module_::import_("numpy").attr("dtype")(specification);
  return dtype_from_numpy(reinterpret_cast<PyArray_Descr*>(descriptor.ptr()));
}

nb::object usable_copy(nb::handle array) {
  nb::object copy = empty_array(dtype_of_array(array), {shape_of(array).begin(), shape_of(array).end()});
  if (PyArray_CopyInto(raw(copy), raw(array)) < 0) nb::raise_python_error();
  return copy;
}

nb::object packed_copy(nb::handle array) {
  nb::object copy = usable_copy(array);
  pack_elements(dtype_of_array(copy), PyArray_DATA(raw(copy)), PyArray_DATA(raw(copy)), PyArray_SIZE(raw(copy)));
  return copy;
}

void unpack_into(nb::handle array, const void* packed) {
  unpack_elements(dtype_of_array(array), packed, PyArray_DATA(raw(array)), PyArray_SIZE(raw(array)));
}

nb::object array_over(void* data, DType dtype, std::span<const std::int64_t> shape, const std::int64_t* byte_strides,
                      bool writable, nb::object owner) {
  // An empty tensor may have no address, and NumPy takes null as a request to allocate.
  if (data == nullptr) {
    require(element_count(shape) == 0, "a tensor of shape {} has no memory", shape);
    return new_array(dtype, shape, nullptr, nullptr, 0);
  }
  nb::object array = new_array(dtype, shape, byte_strides, data, writable ? NPY_ARRAY_WRITEABLE : 0);
  if (PyArray_SetBaseObject(raw(array), owner.release().ptr()) < 0) nb::raise_python_error();
  return array;
}

nb::object array_sharing(Tensor tensor) {
  if (is_packed(tensor.dtype())) {
    nb::object array = new_array(tensor.dtype(), tensor.shape(), nullptr, nullptr, 0);
    unpack_into(array, tensor.data());
    return array;
  }
  const auto* kept = new Tensor(std::move(tensor));
  nb::capsule owner(kept, [](void* pointer) noexcept { delete static_cast<Tensor*>(pointer); });
  return array_over(kept->data(), kept->dtype(), kept->shape(), nullptr, true, std::move(owner));
}

nb::object empty_array(DType dtype, const Shape& shape) {
  if (element_count(shape) * size_of(dtype) >= smallest_pooled && !is_packed(dtype))
    return array_sharing(Tensor::empty(dtype, shape));
  return new_array(dtype, shape, nullptr, nullptr, 0);
}

Tensor tensor_of(nb::handle array) {
  return is_packed(dtype_of_array(array)) ? view_of(packed_copy(array)).copy() : view_of(array);
}

Tensor view_of(nb::handle array) {
  TensorType type{dtype_of_array(array), {shape_of(array).begin(), shape_of(array).end()}};
  if (!PyArray_IS_C_CONTIGUOUS(raw(array))) {
    const auto size = static_cast<std::int64_t>(size_of(type.dtype));
    for (const npy_intp bytes : std::span(PyArray_STRIDES(raw(array)), type.shape.size())) {
      type.strides.push_back(bytes / size);
    }
  }
  return Tensor::wrap(PyArray_DATA(raw(array)), std::move(type));
}

}  // namespace opkiln::python
