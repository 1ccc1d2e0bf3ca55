#include "graph/builder.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "graph/indexing.hpp"
#include "graph/passes.hpp"
#include "graph/rewrites.hpp"

namespace opkiln {
namespace {

// Appends the axes to the elements' shape, dropping those of size 1 and merging neighbours that every operand steps
// through evenly. Appends at least one.
void append_axes(Elements& elements, const Values& operands, const Shape& shape, const Axes& axes) {
  const std::size_t first = elements.shape.size();
  for (const int axis : axes) {
    if (shape[axis] == 1) continue;
    bool merges = elements.shape.size() > first;
    for (std::size_t i = 0; merges && i < operands.size(); ++i) {
      merges = elements.operands[i].strides.back() == operands[i].strides[axis] * shape[axis];
    }
    if (!merges) {
      elements.shape.push_back(1);
      for (Operand& operand : elements.operands) operand.strides.push_back(0);
    }
    elements.shape.back() *= shape[axis];
    for (std::size_t i = 0; i < operands.size(); ++i) elements.operands[i].strides.back() = operands[i].strides[axis];
  }
  if (elements.shape.size() > first) return;
  elements.shape.push_back(1);
  for (Operand& operand : elements.operands) operand.strides.push_back(0);
}

}  // namespace

Value Builder::add_buffer(Buffer::Role role, std::size_t index, DType dtype, const Shape& shape) {
  const std::size_t bytes = size_of(dtype, element_count(shape));
  graph_.buffers.push_back({role, static_cast<int>(index), bytes});
  return {static_cast<int>(graph_.buffers.size()) - 1, dtype, shape, dense_strides(shape)};
}

bool Builder::fuses_rows(const Value& x, int axis) const {
  const bool last = element_count(std::span(x.shape).subspan(axis + 1)) == 1;
  return last && x.strides[axis] == 1 && x.shape[axis] > 1 && x.shape[axis] <= preferences_.longest_fused_row;
}

Value Builder::input(const TensorType& type) {
  Value value = add_buffer(Buffer::Role::input, graph_.inputs.size(), type.dtype, type.shape);
  if (!type.strides.empty()) value.strides = type.strides;
  graph_.inputs.push_back(type);
  return value;
}

Value Builder::constant(const Tensor& tensor) {
  graph_.constants.push_back(tensor.copy().as_constant());
  return add_buffer(Buffer::Role::constant, graph_.constants.size() - 1, tensor.dtype(), tensor.shape());
}

Elements Builder::record_elements(const Expr& expression, const Shape& shape, Values& operands) {
  const Materialize materialize = [this](const Expr& part) { return map(part); };
  const bool hoists = preferences_.cheap_primitives && expression.shape() == shape;
  const Expr hoisted = hoists ? hoist_broadcasts(expression, element_count(shape), materialize) : expression;
  Elements elements{.tape = record(limit_operands(hoisted, preferences_.max_operands, materialize), operands)};
  for (Value& operand : operands) {
    elements.operands.push_back({operand.buffer, operand.dtype, operand.offset, {}, operand.bounds});
    operand = operand.broadcast_to(shape);
  }
  return elements;
}

Value Builder::empty(DType dtype, const Shape& shape) { return add_buffer(Buffer::Role::scratch, 0, dtype, shape); }

void Builder::store(const Value& destination, const Expr& expression) {
  if (destination.size() == 0) return;
  Values operands;
  Elements elements = record_elements(expression.to(destination.dtype), destination.shape, operands);
  // The destination has a say in which axes merge.
  operands.push_back(destination);
  elements.operands.push_back({destination.buffer, destination.dtype, destination.offset, {}});
  append_axes(elements, operands, destination.shape, axes_from(0, destination.rank()));
  Operand to = std::move(elements.operands.back());
  elements.operands.pop_back();
  const bool is_whole = destination.size() * size_of(destination.dtype) == graph_.buffers[destination.buffer].bytes;
  graph_.primitives.emplace_back(Map{std::move(elements), std::move(to), is_whole});
}

Value Builder::map(const Expr& expression) {
  Value result = empty(expression.dtype(), expression.shape());
  store(result, expression);
  return result;
}

Value Builder::reduce(Fold fold, const Expr& expression, const Axes& axes, const std::function<Expr(Expr)>& epilogue) {
  const Shape& shape = expression.shape();
  const DType lane = lane_of(expression.dtype());
  Shape result_shape = shape;
  Axes kept = axes_from(0, static_cast<int>(shape.size()));
  for (const int axis : axes) {
    result_shape[axis] = 1;
    std::erase(kept, axis);
  }
  Values folded;
  Tape after = record(epilogue(Value{.dtype = lane}), folded);
  const Value result = add_buffer(Buffer::Role::scratch, 0, after.dtype(), result_shape);
  if (result.size() == 0) return result;

  Values operands;
  Elements elements = record_elements(expression.to(lane), shape, operands);
  append_axes(elements, operands, shape, kept);
  const int kept_rank = static_cast<int>(elements.shape.size());
  append_axes(elements, operands, shape, axes);
  graph_.primitives.emplace_back(
      Reduce{std::move(elements), kept_rank, std::move(fold), std::move(after), result.buffer});
  return result;
}

Elements Builder::flat_elements(const Expr& expression) {
  const Shape& shape = expression.shape();
  Values operands;
  Elements elements = record_elements(expression, shape, operands);
  append_axes(elements, operands, shape, axes_from(0, static_cast<int>(shape.size())));
  return elements;
}

Value Builder::scan(std::string formula, const Expr& expression, int axis, bool exclusive) {
  Value result = empty(lane_of(expression.dtype()), expression.shape());
  if (result.size() == 0) return result;
  const std::int64_t inner = element_count(std::span(result.shape).subspan(axis + 1));
  graph_.primitives.emplace_back(Scan{flat_elements(expression.to(result.dtype)), result.shape[axis], inner,
                                      std::move(formula), exclusive, result.buffer});
  return result;
}

void Builder::scatter(const Value& destination, const Expr& places, const Value& updates, std::int64_t rivals,
                      std::string formula) {
  if (destination.size() == 0 || updates.size() == 0) return;
  const std::int64_t width = updates.size() / element_count(places.shape());
  const std::int64_t rows = destination.size() / width;
  const Value stored = map(places.to(index_type(rows)));
  graph_.primitives.emplace_back(Scatter{flat_elements(Expr(updates).to(destination.dtype)), width, stored.buffer,
                                         stored.dtype, rivals, std::move(formula), destination.buffer, rows});
}

Value Builder::sort(const Value& keys, std::int64_t kept, bool descending) {
  Shape shape = keys.shape;
  const std::int64_t length = std::exchange(shape.back(), kept);
  if (index_type(length) != DType::int32) unsupported("{} elements are past the limit of 2^31 - 1 for a sort", length);
  Value result = empty(DType::int32, shape);
  if (result.size() == 0) return result;
  graph_.primitives.emplace_back(
      Sort{flat_elements(Expr(keys).to(lane_of(keys.dtype))), length, kept, descending, result.buffer});
  return result;
}

Value Builder::reshape(const Value& value, const Shape& shape) {
  require(element_count(shape) == value.size(), "shape {} cannot hold the {} elements of shape {}", shape, value.size(),
          value.shape);
  const std::optional<Value> view = value.reshaped(shape);
  return view ? *view : *map(value).reshaped(shape);
}

Graph Builder::finish(const Values& outputs) && {
  for (Value value : outputs) {
    if (value.buffer == counting_buffer) value = map(value);
    const Buffer& buffer = graph_.buffers[value.buffer];
    const bool is_whole_buffer =
        value.offset == 0 && is_dense(value.shape, value.strides) && buffer.bytes == size_of(value.dtype, value.size());
    if (buffer.role != Buffer::Role::scratch || !is_whole_buffer) {
      // Back ends know no compact type.
      const Value plain = is_compact(value.dtype) ? value.reinterpreted(DType::uint8) : value;
      value.buffer = map(is_packed(value.dtype) ? value.bytes() : plain).buffer;
    }
    graph_.buffers[value.buffer].role = Buffer::Role::output;
    graph_.buffers[value.buffer].index = static_cast<int>(graph_.outputs.size());
    graph_.outputs.push_back({value.dtype, value.shape});
  }
  remove_dead_primitives(graph_);
  fuse_epilogues(graph_);
  mark_forms(graph_);
  gather_pieces(graph_);
  group_rows(graph_, preferences_.longest_fused_row, preferences_.longest_fused_column);
  plan_scratch(graph_);
  return std::move(graph_);
}

}  // namespace opkiln
