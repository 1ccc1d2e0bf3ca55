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
  // The primitives that are there only for speed. Without one, maps and reductions do its work.
  bool has_product = false;
  bool has_sliding = false;
  bool has_attention = false;
};

// A side of a product, and what is subtracted from its elements if they are bytes.
struct Side {
  Side(Value elements, std::optional<Value> zero_point = {})
      : value(std::move(elements)), zero(std::move(zero_point)) {}

  Value value;
  std::optional<Value> zero;  // Broadcasts to the value, and is the same along the depth.
};

// How Builder::attend weighs keys. See Attention.
struct Scoring {
  double scale = 1;
  std::optional<std::int64_t> diagonal = {};
  // Takes the scaled scores, [batch..., queries, keys] in their lane type.
  std::function<Expr(const Value&)> adjust = {};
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

  // The next five are in products.cpp. Where a map of the same size is all that reads the result of one of the first
  // three, it becomes that primitive's epilogue.

  // [batch..., rows, depth] times [batch..., depth, columns], whose batches broadcast. The result has a's lane type,
  // but int32 for bytes.
  Value multiply(const Side& a, const Side& b);

  // Convolves x, [batch, groups, channels, input...], with w, [groups, filters, channels, kernel...], into
  // [batch, groups, filters, output...] of the type that multiply() gives. x may have only one zero.
  Value convolve(const Side& x, const Side& w, const Window& window);

  // The "sum" or the "maximum" of each window of x, [batch, channels, input...], in its lane type. A sum may have
  // weights, [channels, kernel...].
  Value slide(const std::string& fold, const Value& x, const Window& window, const std::optional<Value>& weights = {});

  // Fills the buffer that `destination`, [batch..., queries, value depth], is a view of. q has the same batch, which k
  // and v broadcast to. See Attention.
  void attend(const Value& destination, const Value& q, const Value& k, const Value& v, const Scoring& scoring);
  // The weights that attend() gives each key, in memory and in q's lane type.
  Value attention_weights(const Value& q, const Value& k, const Scoring& scoring);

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
  // The value with a last stride of 1, or dense, and in memory: itself if it is so already.
  Value in_rows(const Value& value);
  Value dense(const Value& value);
  Value add_product(Side a, Side b, const Shape& batch, std::optional<Window> window);

  Preferences preferences_;
  Graph graph_;
};

}  // namespace opkiln
