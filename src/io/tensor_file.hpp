// The formats behind load_tensor and save_tensor. Writers take dense host tensors.
#pragma once

#include <filesystem>
#include <iosfwd>

#include "opkiln/tensor.hpp"

namespace opkiln::io {

// The stream must be able to seek.
Tensor read_npy(std::istream& stream);
void write_npy(std::ostream& stream, const Tensor& tensor);

Tensor read_tensor_proto(std::istream& stream);
void write_tensor_proto(std::ostream& stream, const Tensor& tensor);

// Throws unless the extension is that of a tensor format.
void require_tensor_path(const std::filesystem::path& path);

// Files may store true as any byte but 0, and kernels rely on 1. Leaves tensors of other types alone.
void normalize_booleans(const Tensor& tensor);

}  // namespace opkiln::io
