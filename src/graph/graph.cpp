#include "graph/graph.hpp"

#include "core/error.hpp"

namespace opkiln {
namespace {

const Elements& elements_of(const Primitive& primitive) {
  return std::visit([](const auto& each) -> const Elements& { return each.elements; }, primitive);
}

}  // namespace

std::vector<int> reads_of(const Primitive& primitive) {
  std::vector<int> buffers;
  for (const Operand& operand : elements_of(primitive).operands) buffers.push_back(operand.buffer);
  return buffers;
}

int output_of(const Primitive& primitive) {
  return std::visit([](const auto& each) { return each.output; }, primitive);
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
  for (std::size_t i = 0; i < elements.operands.size(); ++i) {
    text += fmt::format("; x{} is {} with strides {}", i, elements.operands[i].dtype, elements.operands[i].strides);
  }
  return text;
}

bool can_run_in_place(const Graph& graph, int input, int output) {
  const auto is = [&](int buffer, Buffer::Role role, int index) {
    return graph.buffers[buffer].role == role && graph.buffers[buffer].index == index;
  };
  bool written = false;
  for (const Primitive& primitive : graph.primitives) {
    const bool writes = is(output_of(primitive), Buffer::Role::output, output);
    const Elements& elements = elements_of(primitive);
    for (const Operand& operand : elements.operands) {
      if (!is(operand.buffer, Buffer::Role::input, input)) continue;
      const bool same_places = std::holds_alternative<Map>(primitive) && operand.offset == 0 &&
                               is_dense(elements.shape, operand.strides) &&
                               size_of(operand.dtype) == size_of(elements.tape.dtype());
      if (written || (writes && !same_places)) return false;
    }
    written |= writes;
  }
  return true;
}

}  // namespace opkiln
