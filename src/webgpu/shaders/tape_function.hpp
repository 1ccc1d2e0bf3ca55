#pragma once

#include "webgpu/shaders/shader.hpp"

namespace opkiln::webgpu {

// Declares the function `name`, which evaluates a tape. It takes each operand's raw element and returns a raw element.
// For an operand k that is displaced it takes the offset, and loads through the function `name`_xk of bind_operand.
void declare_tape(Shader& shader, const std::string& name, const Tape& tape);

// A raw element as a value of a lane type.
std::string widened(std::string_view raw, DType from, DType lane, const Target& target);

// Between a raw element of a lane type and a WGSL value of that type.
std::string from_raw(std::string_view raw, DType lane);
std::string to_raw(std::string_view value, DType lane);

}  // namespace opkiln::webgpu
