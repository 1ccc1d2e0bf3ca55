// NumPy arrays, the one form that host memory takes in the binding. NumPy's own C API reads an array in a few
// nanoseconds, and unlike the buffer protocol and DLPack it knows ml_dtypes' types.
#pragma once

#include "interpreter.hpp"
#include "opkiln/tensor.hpp"

#define PY_ARRAY_UNIQUE_SYMBOL opkiln_numpy_api
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#ifndef OPKILN_DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/ndarrayobject.h>

namespace opkiln::python {

// Before anything else here is used.
void import_numpy();

inline PyArrayObject* raw(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

inline std::span<const npy_intp> shape_of(nb::handle array) {
  return {PyArray_DIMS(raw(array)), static_cast<std::size_t>(PyArray_NDIM(raw(array)))};
}

// The numpy.dtype of an element type.
nb::handle numpy_dtype(DType dtype);
// The element type of a numpy.dtype in either byte order. Throws TypeError if opkiln has none.
DType dtype_from_numpy(PyArray_Descr* descriptor);
// The same for whatever numpy.dtype() accepts.
DType dtype_from_python(nb::handle specification);
inline DType dtype_of_array(nb::handle array) { return dtype_from_numpy(PyArray_DESCR(raw(array))); }

// Whether kernels can use the array where it is: aligned, in native byte order and, if asked, dense.
inline bool is_usable(nb::handle array, bool dense) {
  return PyArray_ISBEHAVED_RO(raw(array)) && (!dense || PyArray_IS_C_CONTIGUOUS(raw(array)));
}

// A dense and usable copy.
nb::object usable_copy(nb::handle array);

// NumPy gives an element of 4 or 2 bits a whole byte. This is a dense copy that starts with the packed elements
// instead, and is fit only for a kernel or view_of.
nb::object packed_copy(nb::handle array);
// Fills a dense array from packed elements, which may be at its own start.
void unpack_into(nb::handle array, const void* packed);

// An array over memory that `owner` keeps alive. `byte_strides` is null for a dense one.
nb::object array_over(void* data, DType dtype, std::span<const std::int64_t> shape, const std::int64_t* byte_strides,
                      bool writable, nb::object owner);

// An array that shares a dense host tensor's memory, unless that is packed.
nb::object array_sharing(Tensor tensor);

// Dense and uninitialised.
nb::object empty_array(DType dtype, const Shape& shape);

// A view of a usable array, which has to outlive it.
Tensor view_of(nb::handle array);
// The same, or a packed copy if the type calls for one.
Tensor tensor_of(nb::handle array);

}  // namespace opkiln::python
