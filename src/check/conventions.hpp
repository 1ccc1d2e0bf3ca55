// Where Hugging Face's webgpu-kernels collection departs from ONNX, and how its cases are brought back to ONNX.
#pragma once

#include <string_view>

#include "check/case.hpp"
#include "check/field.hpp"

namespace opkiln::check {

// Throws Error of Kind::unsupported if the collection's operator of this name is not ONNX's.
void require_onnx_meaning(const Schema& schema);

// Whether this key of `attrs` stands for an input, which apply_conventions then reads.
bool is_input_in_attrs(const Schema& schema, std::string_view key);

// Adds the inputs that the case's `field` gives in `attrs` or `args` or implies by an output's shape, and widens the
// indices, shapes and counts that it declares with 32 bits.
void apply_conventions(const Schema& schema, const Field& field, Case& test);

}  // namespace opkiln::check
