#include "graph/graph.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace opkiln {
namespace {

// What one primitive touches.
struct Parts {
  std::vector<const Elements*> elements;
  std::vector<const Tape*> tapes;
  std::vector<int> writes;
  std::vector<int> reads;  // Besides the operands of the elements.

  void add(const Elements& each, int output) {
    elements.push_back(&each);
    tapes.push_back(&each.tape);
    writes.push_back(output);
  }
  void operator()(const Map& map) { add(map.elements, map.destination.buffer); }
  void operator()(const Reduce& reduce) {
    add(reduce.elements, reduce.output);
    tapes.push_back(&reduce.epilogue);
  }
  void operator()(const Scan& scan) { add(scan.elements, scan.output); }
  void operator()(const Scatter& scatter) {
    add(scatter.elements, scatter.output);
    reads = {scatter.places, scatter.output};
  }
  void operator()(const Sort& sort) { add(sort.elements, sort.output); }
  void operator()(const RowGroup& group) {
    for (const auto& step : group.steps) std::visit(*this, step);
  }
  void add(const Sums& sums, std::initializer_list<std::optional<Operand>> operands) {
    for (const std::optional<Operand>& operand : operands) {
      if (operand) reads.push_back(operand->buffer);
    }
    writes.push_back(sums.buffer);
    if (sums.epilogue) (*this)(*sums.epilogue);
  }
  void operator()(const Product& p) { add(p.sums, {p.a.operand, p.b.operand, p.a.zero, p.b.zero}); }
  void operator()(const Sliding& sliding) { add(sliding.sums, {sliding.input, sliding.weights}); }
  void operator()(const Attention& attention) {
    reads = {attention.q.buffer, attention.k.buffer, attention.v.buffer};
    writes.push_back(attention.destination.buffer);
    if (attention.adjusted) add(*attention.adjusted, attention.scores);
  }
};

Parts parts_of(const Primitive& primitive) {
  Parts parts;
  std::visit(parts, primitive);
  return parts;
}

std::string described(const Elements& elements, std::string_view before, std::string_view after) {
  std::string text = fmt::format("{}{} over {}{}", before, to_string(elements.tape), elements.shape, after);
  for (std::size_t i = 0; i < elements.operands.size(); ++i) {
    const Operand& operand = elements.operands[i];
    text += fmt::format("; x{} is {} with strides {}", i,
                        operand.buffer == counting_buffer ? "a coordinate" : name_of(operand.dtype), operand.strides);
  }
  return text;
}

std::string described(const Map& map) { return described(map.elements, "", ""); }

std::string described(const Reduce& reduce) {
  return described(reduce.elements, fmt::format("{} from axis {} of ", reduce.fold.name, reduce.kept),
                   reduce.epilogue.steps.size() > 1 ? ", then " + to_string(reduce.epilogue) : "");
}

std::string described(const Scan& scan) {
  return described(scan.elements, fmt::format("running {} of ", scan.formula),
                   fmt::format(", in lines of {} that are {} apart", scan.length, scan.inner));
}

std::string described(const Scatter& scatter) {
  return described(scatter.elements, fmt::format("{} ", scatter.formula.empty() ? "put" : scatter.formula),
                   fmt::format(" at computed places, in rows of {}", scatter.width));
}

std::string described(const Sort& sort) {
  return described(sort.elements, fmt::format("{} {} of ", sort.descending ? "largest" : "smallest", sort.kept),
                   fmt::format(", in rows of {}", sort.length));
}

std::string described(const RowGroup& group) {
  std::string text = fmt::format("for {} rows of {}", group.rows, group.length);
  for (const Primitive& step : steps_of(group)) text += " | " + to_string(step);
  return text;
}

std::string described(const Window& window) {
  return fmt::format("windows of {} over {} with strides {}, dilations {} and pads {}", window.kernel, window.input,
                     window.strides, window.dilations, window.pads);
}

std::string described(const Sums& sums) { return sums.epilogue ? " | " + described(*sums.epilogue) : ""; }

std::string described(const Product& p) {
  return fmt::format("{} products of {}[{}, {}] and {}[{}, {}]{}{}", element_count(p.batch), p.a.operand.dtype, p.rows,
                     p.depth, p.b.operand.dtype, p.depth, p.columns, p.window ? ", the " + described(*p.window) : "",
                     described(p.sums));
}

std::string described(const Sliding& sliding) {
  return fmt::format("{}{} of {} in {} planes of {}{}", sliding.weights ? "weighted " : "", sliding.fold,
                     described(sliding.window), sliding.batch * sliding.channels, sliding.input.dtype,
                     described(sliding.sums));
}

std::string described(const Attention& a) {
  return fmt::format("{} heads of {} attention from {} queries to {} keys of depth {}{}{}", element_count(a.batch),
                     a.q.dtype, a.queries, a.keys, a.depth, a.diagonal ? ", causal" : "",
                     a.adjusted ? described(*a.adjusted, " | scores ", "") : "");
}

}  // namespace

std::vector<Primitive> steps_of(const RowGroup& group) {
  std::vector<Primitive> steps;
  for (const auto& step : group.steps) std::visit([&](const auto& each) { steps.emplace_back(each); }, step);
  return steps;
}

std::vector<int> reads_of(const Primitive& primitive) {
  const Parts parts = parts_of(primitive);
  std::vector<int> buffers;
  for (const Elements* elements : parts.elements) {
    for (const Operand& operand : elements->operands) {
      if (operand.buffer != counting_buffer) buffers.push_back(operand.buffer);
    }
  }
  buffers.insert(buffers.end(), parts.reads.begin(), parts.reads.end());
  return buffers;
}

std::vector<int> writes_of(const Primitive& primitive) { return parts_of(primitive).writes; }
std::vector<const Tape*> tapes_of(const Primitive& primitive) { return parts_of(primitive).tapes; }

std::string to_string(const Primitive& primitive) {
  return std::visit([](const auto& each) { return described(each); }, primitive);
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
