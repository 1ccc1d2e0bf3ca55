// Operators that read a tensor at indices that another gives.
#include "ops/indices.hpp"

namespace opkiln {
namespace {

Values gather(Node& node) {
  const Value& data = node.input(0);
  const int axis = checked_axis(node.integer("axis"), data.rank());
  Value indices = node.input(1);
  const int index_rank = indices.rank();
  Shape shape = data.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  for (int i = axis + 1; i < data.rank(); ++i) indices = indices.unsqueezed(indices.rank());

  std::vector<Expr> at = coordinates(shape);
  at.insert(at.erase(at.begin() + axis, at.begin() + axis + index_rank),
            checked_index(indices, data.shape[axis], "Gather: indices"));
  return {node.builder().map(element_at(data, at).broadcast_to(shape))};
}

Values gather_elements(Node& node) {
  const Value& data = node.input(0);
  const int axis = checked_axis(node.integer("axis"), data.rank());
  return {node.builder().map(element_at(data, element_indices(node, node.input(1), data.shape, axis)))};
}

Values gather_nd(Node& node) {
  const Value& data = node.input(0);
  const Value& indices = node.input(1);
  const std::int64_t batch = node.find<std::int64_t>("batch_dims").value_or(0);
  require(batch >= 0 && batch < std::min(data.rank(), indices.rank()),
          "batch_dims is {}, but must be from 0 to one less than the ranks {} and {}", batch, data.rank(),
          indices.rank());
  require(std::equal(data.shape.begin(), data.shape.begin() + batch, indices.shape.begin()),
          "data has shape {} and indices {}, but their first {} axes must agree", data.shape, indices.shape, batch);
  const std::int64_t rest = data.rank() - batch - indices.shape.back();
  require(indices.shape.back() >= 1 && rest >= 0, "the last axis of indices has size {}, but must have from 1 to {}",
          indices.shape.back(), data.rank() - batch);
  Shape shape(indices.shape.begin(), indices.shape.end() - 1);
  shape.insert(shape.end(), data.shape.end() - rest, data.shape.end());

  std::vector<Expr> at = coordinates(shape);
  const std::vector<Expr> tuples =
      index_tuples(node, indices, data.shape, static_cast<int>(batch), static_cast<int>(rest));
  at.insert(at.erase(at.begin() + batch, at.end() - rest), tuples.begin(), tuples.end());
  return {node.builder().map(element_at(data, at))};
}

Values reverse_sequence(Node& node) {
  const Value& x = node.input(0);
  const Value& lengths = node.input(1);
  const std::int64_t batch = node.integer("batch_axis");
  const std::int64_t time = node.integer("time_axis");
  require((batch == 0 && time == 1) || (batch == 1 && time == 0),
          "batch_axis is {} and time_axis is {}, but one must be 0 and the other 1", batch, time);
  require(x.rank() >= 2, "input has shape {}, but needs a batch and a time axis", x.shape);
  require(lengths.shape == Shape{x.shape[batch]}, "sequence_lens has shape {}, but the batch has size {}",
          lengths.shape, x.shape[batch]);
  if (x.size() == 0) return {x};
  const Value length = along(lengths, static_cast<int>(batch), x.rank());
  // A length of 0 reverses as little as one of 1. A negative one must not count from the end.
  const Expr unchecked =
      formula_of("if_less", {length, 0, Expr(length) - x.shape[time], formula_of("maximum", {length, 1}) - 1});
  const Expr last = checked_index(unchecked, x.shape[time], "ReverseSequence: the last step by sequence_lens");
  std::vector<Expr> at = coordinates(x.shape);
  at[time] = formula_of("if_less", {last, at[time], at[time], last - at[time]});
  return {node.builder().map(element_at(x, at))};
}

const OperatorFamily family([]() -> OperatorTable {
  return {{"Gather", gather},
          {"GatherElements", gather_elements},
          {"GatherND", gather_nd},
          {"ReverseSequence", reverse_sequence}};
});

}  // namespace
}  // namespace opkiln
