// Operators that copy a tensor with some elements changed.
#include <array>

#include "ops/indices.hpp"

namespace opkiln {
namespace {

// The row-major position of these coordinates along the leading axes of a shape.
Expr position_of(const std::vector<Expr>& at, const Shape& shape) {
  const DType lane = index_type(element_count(std::span(shape).first(at.size())));
  if (at.empty()) return {Number(0.0), lane};
  Expr position = at[0].to(lane);
  for (std::size_t axis = 1; axis < at.size(); ++axis) position = position * shape[axis] + at[axis];
  return position;
}

// The formula for the operator's reduction, or none.
std::string reduction_of(Node& node) {
  const std::size_t choice = node.version() >= 18 ? option_of(node, "reduction", {"none", "add", "mul", "max", "min"})
                                                  : option_of(node, "reduction", {"none", "add", "mul"});
  return std::array{"", "add", "multiply", "maximum", "minimum"}[choice];
}

// Narrow types are combined in their lane type, and round once.
Value scattered(Builder& builder, const Value& data, const Expr& places, const Value& updates, std::int64_t rivals,
                const std::string& formula = {}) {
  const Value result = builder.map(formula.empty() ? as_bits(data) : Expr(data).to(lane_of(data.dtype)));
  builder.scatter(result, places, formula.empty() ? as_bits(updates) : updates, rivals, formula);
  return size_of(result.dtype) == size_of(data.dtype) ? result.reinterpreted(data.dtype)
                                                      : builder.map(Expr(result).to(data.dtype));
}

Values scatter_elements(Node& node) {
  const Value& data = node.input(0);
  const Value& indices = node.input(1);
  const Value& updates = node.input(2);
  const int axis = checked_axis(node.integer("axis"), data.rank());
  require(updates.shape == indices.shape, "updates has shape {}, but indices has {}", updates.shape, indices.shape);
  const Expr places = position_of(element_indices(node, indices, data.shape, axis), data.shape);
  const std::int64_t rivals = indices.shape[axis] == 1 ? 1 : element_count(std::span(indices.shape).subspan(axis));
  return {scattered(node.builder(), data, places, updates, rivals, reduction_of(node))};
}

Values scatter_nd(Node& node) {
  const Value& data = node.input(0);
  const Value& indices = node.input(1);
  const Value& updates = node.input(2);
  require(indices.rank() >= 1 && indices.shape.back() <= data.rank(),
          "indices has shape {}, but needs a last axis no longer than data's rank {}", indices.shape, data.rank());
  const Shape rows(indices.shape.begin(), indices.shape.end() - 1);
  Shape shape = rows;
  shape.insert(shape.end(), data.shape.begin() + indices.shape.back(), data.shape.end());
  require(updates.shape == shape, "updates has shape {}, but data and indices call for {}", updates.shape, shape);
  const Expr places = position_of(index_tuples(node, indices, data.shape, 0, 0), data.shape).broadcast_to(rows);
  return {scattered(node.builder(), data, places, updates, element_count(rows), reduction_of(node))};
}

Values tensor_scatter(Node& node) {
  const Value& cache = node.input(0);
  const Value& update = node.input(1);
  const bool circular = option_of(node, "mode", {"linear", "circular"}) == 1;
  const int axis = checked_axis(node.integer("axis"), cache.rank());
  require(axis > 0, "axis is the batch axis, but must be a later one");
  const std::int64_t room = cache.shape[axis];
  Shape shape = cache.shape;
  if (update.rank() == cache.rank()) shape[axis] = std::min(room, update.shape[axis]);
  require(update.shape == shape,
          "update has shape {}, but may differ from past_cache's {} only in being shorter along axis {}", update.shape,
          cache.shape, axis);
  shape.resize(axis + 1);
  std::vector<Expr> at = coordinates(shape);
  if (node.has_input(2)) {
    const Value& starts = node.input(2);
    require(starts.shape == Shape{shape[0]}, "write_indices has shape {}, but the batch has size {}", starts.shape,
            shape[0]);
    const Expr start = along(starts, 0, axis + 1);
    at[axis] = circular ? formula_of("remainder", {formula_of("remainder", {start, room}) + at[axis], room})
                        : checked_index(start + at[axis], room, "TensorScatter: a position from write_indices on");
  }
  return {scattered(node.builder(), cache, position_of(at, cache.shape), update, 1)};
}

const OperatorFamily family([]() -> OperatorTable {
  return {{"Scatter", scatter_elements},
          {"ScatterElements", scatter_elements},
          {"ScatterND", scatter_nd},
          {"TensorScatter", tensor_scatter}};
});

}  // namespace
}  // namespace opkiln
