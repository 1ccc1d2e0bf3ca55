// Python objects as the inputs and outputs of a call.
#pragma once

#include <string_view>

#include "arrays.hpp"
#include "graph/backend.hpp"
#include "opkiln/operator.hpp"
#include "tensor.hpp"

namespace opkiln::python {

// A host array or a GPU tensor. With neither, an optional input that is left out.
struct Operand {
  nb::object array;
  const TensorObject* tensor = nullptr;  // If it was given as an opkiln.Tensor, which the call's arguments keep alive.

  const Tensor* on_gpu() const { return tensor != nullptr && tensor->on_gpu ? &tensor->on_gpu : nullptr; }
  explicit operator bool() const { return array.is_valid() || tensor != nullptr; }

  DerivedForms* derived_forms() const { return tensor != nullptr ? tensor->constant.derived_forms() : nullptr; }
  DType dtype() const { return array.is_valid() ? dtype_of_array(array) : on_gpu()->dtype(); }
  Binding binding() const {
    return array.is_valid() ? Binding{PyArray_DATA(raw(array)), nullptr, derived_forms()}
                            : Binding{nullptr, on_gpu()->device_memory(), derived_forms()};
  }
};

// The memory of a NumPy array, an opkiln.Tensor or a DLPack object, as it is laid out. Empty for anything else.
Operand memory_of(nb::handle object);

// Fills `inputs` from the arguments, of which None and null are left out. Arrays may not be usable yet.
// A Python number or list takes the type of the arrays that share its type variable, if there are any.
void read_inputs(const Schema& schema, std::span<PyObject* const> arguments, Operand* inputs);

// Any input as a usable host array. `name` is for errors.
nb::object to_array(nb::handle object, std::string_view name);

}  // namespace opkiln::python
