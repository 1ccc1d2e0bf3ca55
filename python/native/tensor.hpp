// opkiln.Tensor
#pragma once

#include "interpreter.hpp"
#include "opkiln/tensor.hpp"

namespace opkiln::python {

// Has `on_gpu` if the device is a GPU, and otherwise `array`. Neither changes.
struct TensorObject {
  nb::object device;
  nb::object array = {};
  Tensor on_gpu = {};
  Tensor constant =
      {};  // A handle to the same elements if they are constant, which keeps what kernels derive from them.
};

// Null unless the object is an opkiln.Tensor.
const TensorObject* as_tensor(nb::handle object);

// Uninitialised, on an opkiln.Device.
TensorObject empty_tensor(nb::handle device, DType dtype, const Shape& shape);

// The elements as a NumPy array: shared if they are on the host, and otherwise downloaded.
nb::object to_numpy(const TensorObject& tensor);

void define_tensor(nb::module_& module);

}  // namespace opkiln::python
