// Whole tensors behind WGSL functions of a position, for shaders that take an element at a time in an order of their
// own. Each refuses a tensor that is larger than one binding.
#pragma once

#include "webgpu/shaders/shader.hpp"

namespace opkiln::webgpu {

// A dense buffer of the graph.
struct Array {
  int buffer;
  DType dtype;
  std::int64_t size;
};

Array add_scratch(Graph& graph, DType dtype, std::int64_t size);

// The elements that just load an array.
Elements elements_of(const Array& array);

// Declares load_element(position), which returns a raw element.
void declare_elements(Shader& shader, const Elements& elements);

// Declares load_`name`(index), which returns a raw element.
void declare_input(Shader& shader, const std::string& name, const Array& array);
// Declares store_`name`(index, raw), which changes no other element, and for a lane type load_`name` too.
void declare_output(Shader& shader, const std::string& name, const Array& array);
// Declares `name` as an array of atomic words.
void declare_atomics(Shader& shader, const std::string& name, const Array& array);

}  // namespace opkiln::webgpu
