// Tensors in files. The extension gives the format: ".npy" is NumPy's, and ".pb" is an ONNX TensorProto.
#pragma once

#include <filesystem>

#include "opkiln/tensor.hpp"

namespace opkiln {

// A dense host tensor. A .npy file may be in C or Fortran order and in either byte order; its two-byte void type, which
// is how NumPy saves ml_dtypes' bfloat16, is read as bfloat16. Throws Error, naming the file.
Tensor load_tensor(const std::filesystem::path& path);

// Writes any tensor, strided or on a GPU. The file is replaced in one step, and is left as it was on failure.
void save_tensor(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace opkiln
