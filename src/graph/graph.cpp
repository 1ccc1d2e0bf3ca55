#include "graph/graph.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace opkiln {
namespace {

const Elements& elements_of(const Primitive& primitive) {
  return std::visit([](const auto& each) -> const Elements& { return each.elements; }, primitive);
}

}  // namespace

std::vector<int> reads_of(const Primitive& primitive) {
  std::vector<int> buffers;
  for (const Operand& operand : elements_of(primitive).operands) {
    if (operand.buffer != counting_buffer) buffers.push_back(operand.buffer);
  }
  if (const auto* scatter = std::get_if<Scatter>(&primitive))
    buffers.insert(buffers.end(), {scatter->places, scatter->output});
  return buffers;
}

std::vector<int> writes_of(const Primitive& primitive) {
  if (const auto* map = std::get_if<Map>(&primitive)) return {map->destination.buffer};
  if (const auto* scan = std::get_if<Scan>(&primitive)) return {scan->output};
  if (const auto* scatter = std::get_if<Scatter>(&primitive)) return {scatter->output};
  if (const auto* sort = std::get_if<Sort>(&primitive)) return {sort->output};
  return {std::get<Reduce>(primitive).output};
}

std::vector<const Tape*> tapes_of(const Primitive& primitive) {
  std::vector<const Tape*> tapes = {&elements_of(primitive).tape};
  if (const auto* reduce = std::get_if<Reduce>(&primitive)) tapes.push_back(&reduce->epilogue);
  return tapes;
}

std::string to_string(const Primitive& primitive) {
  const Elements& elements = elements_of(primitive);
  std::string text = fmt::format("{} over {}", to_string(elements.tape), elements.shape);
  if (const auto* reduce = std::get_if<Reduce>(&primitive)) {
    text = fmt::format("{} from axis {} of {}", reduce->fold.name, reduce->kept, text);
    if (reduce->epilogue.steps.size() > 1) text += fmt::format(", then {}", to_string(reduce->epilogue));
  }
  if (const auto* scan = std::get_if<Scan>(&primitive))
    text = fmt::format("running {} of {} at a time, {} apart, of {}", scan->formula, scan->length, scan->inner, text);
  if (const auto* scatter = std::get_if<Scatter>(&primitive)) {
    text = fmt::format("{} at computed places, rows of {} of {}", scatter->formula.empty() ? "put" : scatter->formula,
                       scatter->width, text);
  }
  if (const auto* sort = std::get_if<Sort>(&primitive))
    text = fmt::format("{} {} in each {} of {}", sort->descending ? "largest" : "smallest", sort->kept, sort->length, text);
  for (std::size_t i = 0; i < elements.operands.size(); ++i) {
    text += fmt::format("; x{} is {} with strides {}", i, elements.operands[i].dtype, elements.operands[i].strides);
  }
  return text;
}

bool can_run_in_place(const Graph& graph, int input, int output) {
  const auto has = [&](const std::vector<int>& buffers, Buffer::Role role, int index) {
    return std::ranges::any_of(
        buffers, [&](int id) { return graph.buffers[id].role == role && graph.buffers[id].index == index; });
  };
  const auto reads_what_it_replaces = [&](const Map* map) {
    return map != nullptr && std::ranges::all_of(map->elements.operands, [&](const Operand& operand) {
             if (operand.buffer == counting_buffer || !has({operand.buffer}, Buffer::Role::input, input)) return true;
             const Operand& to = map->destination;
             return operand.is_plain() && operand.offset == to.offset && operand.strides == to.strides &&
                    size_of(operand.dtype) == size_of(to.dtype);
           });
  };
  bool written = false;
  for (const Primitive& primitive : graph.primitives) {
    const bool reads = has(reads_of(primitive), Buffer::Role::input, input);
    const bool writes = has(writes_of(primitive), Buffer::Role::output, output);
    if (reads && (written || (writes && !reads_what_it_replaces(std::get_if<Map>(&primitive))))) return false;
    written |= writes;
  }
  return true;
}

}  // namespace opkiln
