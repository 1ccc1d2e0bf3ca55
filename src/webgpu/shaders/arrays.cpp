#include "webgpu/shaders/arrays.hpp"

#include "core/error.hpp"
#include "webgpu/shaders/loader.hpp"

namespace opkiln::webgpu {
namespace {

void check_fits(const Shader& shader, DType dtype, Extent extent) {
  const std::int64_t bytes = window_bytes(dtype, extent);
  if (bytes <= shader.target().binding_limit) return;
  unsupported("a scan, scatter or sort needs {} bytes in one binding, but the device's limit is {}", bytes,
              shader.target().binding_limit);
}

Extent checked_extent(const Shader& shader, const Array& array) {
  check_fits(shader, array.dtype, {0, array.size - 1});
  return {0, array.size - 1};
}

void declare_load(Shader& shader, const std::string& name, const Storage& storage) {
  Lines lines;
  lines.add(fmt::format("return {};", load_element(lines, "raw", storage, "index")));
  shader.declare(
      fmt::format("fn load_{}(index: u32) -> {} {{\n{}}}\n", name, raw_type(storage.dtype), lines.indented()));
}

}  // namespace

Array add_scratch(Graph& graph, DType dtype, std::int64_t size) {
  const std::size_t bytes = size * size_of(dtype);
  graph.buffers.push_back({Buffer::Role::scratch, static_cast<int>(graph.scratch.size()), bytes});
  graph.scratch.push_back(bytes);
  return {static_cast<int>(graph.buffers.size()) - 1, dtype, size};
}

Elements elements_of(const Array& array) {
  return {{array.size}, {{array.buffer, array.dtype, 0, {1}}}, {.steps = {{Step::Kind::load, array.dtype}}}};
}

void declare_elements(Shader& shader, const Elements& elements) {
  const Range all{0, elements.size()};
  for (const Operand& operand : elements.operands) {
    if (operand.is_plain()) check_fits(shader, operand.dtype, extent_of(elements, operand, all));
  }
  Loader loader(shader, "element", elements, all, 1, Fit::elements);
  Lines lines;
  Loader::Run run{lines, "here", "position"};
  Texts arguments;
  for (std::size_t k = 0; k < elements.operands.size(); ++k) arguments.push_back(loader.load(k, run)[0]);
  lines.add(fmt::format("return element({});", fmt::join(arguments, ", ")));
  shader.declare(fmt::format("fn load_element(position: u32) -> {} {{\n{}}}\n", raw_type(elements.tape.dtype()),
                             lines.indented()));
}

void declare_input(Shader& shader, const std::string& name, const Array& array) {
  declare_load(shader, name,
               shader.bind(name + "_buffer", array.buffer, array.dtype, checked_extent(shader, array), 1, false));
}

void declare_output(Shader& shader, const std::string& name, const Array& array) {
  const Storage storage =
      bind_destination(shader, name + "_buffer", array.buffer, array.dtype, checked_extent(shader, array), 1);
  Lines lines;
  store_exactly(lines, storage, "index", {"raw"});
  shader.declare(
      fmt::format("fn store_{}(index: u32, raw: {}) {{\n{}}}\n", name, raw_type(array.dtype), lines.indented()));
  if (lane_of(array.dtype) == array.dtype) declare_load(shader, name, storage);
}

void declare_atomics(Shader& shader, const std::string& name, const Array& array) {
  shader.bind(name, array.buffer, array.dtype, checked_extent(shader, array), 0, true);
}

}  // namespace opkiln::webgpu
