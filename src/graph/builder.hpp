#pragma once

#include <functional>

#include "graph/expr.hpp"
#include "graph/graph.hpp"

namespace opkiln {

// How a back end likes its graphs.
struct Preferences {
  // Whether a primitive costs so little to start that several simple ones beat one that does more at each position.
  // The broadcast parts of an expression are then computed apart, once.
  bool cheap_primitives = false;
  // The longest row that a RowGroup may have.
  std::int64_t longest_fused_row = 0;
  // The same for rows that lie side by side, as along a middle axis. The maps of such a group have strided
  // destinations.
  std::int64_t longest_fused_column = 0;
  // The most operands that one primitive may load from. Larger expressions are split.
  std::size_t max_operands = 64;
};

// Builds a Graph, one primitive at a time.
class Builder {
 public:
  explicit Builder(Preferences preferences = {}) : preferences_(preferences) {}

  const Preferences& preferences() const { return preferences_; }
  // Whether folds of x along an axis, and the maps between them, will form a RowGroup.
  bool fuses_rows(const Value& x, int axis) const;

  Value input(const TensorType& type);
  Value constant(const Tensor& tensor);

  // The expression at every position of its shape, in a new dense buffer.
  Value map(const Expr& expression);

  // A dense buffer, for store() to fill.
  Value empty(DType dtype, const Shape& shape);
  // Writes the expression, broadcast, to a view of a buffer from empty(). No two of its elements may share a place.
  void store(const Value& destination, const Expr& expression);

  // Folds the expression over the axes, which stay in the result with size 1. `epilogue` gets each folded value in its
  // lane type, and may combine it only with numbers.
  Value reduce(Fold fold, const Expr& expression, const Axes& axes, const std::function<Expr(Expr)>& epilogue);

  // The running sums ("add") or products ("multiply") along an axis, in the lane type.
  Value scan(std::string formula, const Expr& expression, int axis, bool exclusive = false);

  // Writes `updates` into a whole buffer from empty() or map(). `places` has the shape of the leading axes of
  // `updates`, and the rest make a row. See Scatter.
  void scatter(const Value& destination, const Expr& places, const Value& updates, std::int64_t rivals,
               std::string formula = {});

  // The positions along the last axis of the first `kept` elements in order. See Sort.
  Value sort(const Value& keys, std::int64_t kept, bool descending = false);

  // A view where strides allow, and otherwise a copy.
  Value reshape(const Value& value, const Shape& shape);

  // The graph that computes these outputs and nothing else, with its memory planned.
  Graph finish(const Values& outputs) &&;

 private:
  Value add_buffer(Buffer::Role role, std::size_t index, DType dtype, const Shape& shape);
  // Records the expression, in the form that the back end prefers, and appends what it loads, broadcast to `shape`.
  // The result has no axes yet.
  Elements record_elements(const Expr& expression, const Shape& shape, Values& operands);
  // The expression at each row-major position of its shape.
  Elements flat_elements(const Expr& expression);

  Preferences preferences_;
  Graph graph_;
};

}  // namespace opkiln
