// Operators that pick out elements by their values.
#include "graph/matrices.hpp"
#include "ops/elementwise.hpp"
#include "ops/indices.hpp"

namespace opkiln {
namespace {

Value flat(Builder& builder, const Value& value) { return builder.reshape(value, {value.size()}); }

Value widened(Builder& builder, const Expr& indices) { return builder.map(indices.to(DType::int64)); }

// The order of axes that moves one to another place.
Axes moving(int from, int to, int rank) {
  Axes order = axes_from(0, rank);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return order;
}

// The positions of the elements of a one-dimensional value that are not 0. The plan depends on their number.
Value positions_of_nonzero(Node& node, const Value& x) {
  const Expr flags = Expr(x).to(DType::boolean).to(index_type(x.size()));
  const Value count = node.builder().reduce({"sum"}, flags, {0}, as_it_is);
  return positions_of_flags(node.builder(), flags, node.known_integer(count));
}

Values non_zero(Node& node) {
  const Value& x = node.input(0);
  Builder& builder = node.builder();
  const Value positions = positions_of_nonzero(node, flat(builder, x));
  const Value result = builder.empty(DType::int64, {x.rank(), positions.size()});
  const Shape strides = dense_strides(x.shape);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Expr steps = strides[axis] == 1 ? positions : positions / Expr(strides[axis]);
    builder.store(result.sliced(0, axis, 1),
                  axis == 0 ? steps : formula_of("truncated_remainder", {steps, x.shape[axis]}));
  }
  return {result};
}

Values compress(Node& node) {
  const std::optional<std::int64_t> given_axis = node.find<std::int64_t>("axis");
  const Value x = given_axis ? node.input(0) : flat(node.builder(), node.input(0));
  const int axis = checked_axis(given_axis.value_or(0), x.rank());
  const Value& condition = node.input(1);
  require(condition.rank() == 1, "condition has shape {}, but must have one axis", condition.shape);
  Value positions = positions_of_nonzero(node, condition);
  if (condition.size() > x.shape[axis])
    positions =
        node.builder().map(checked_index(positions, x.shape[axis], "Compress: a position where condition is true"));
  return {node.builder().map(take(x, axis, positions))};
}

Values top_k(Node& node) {
  const Value& x = node.input(0);
  Builder& builder = node.builder();
  const int axis = checked_axis(node.integer("axis"), x.rank());
  const int last = x.rank() - 1;
  const std::int64_t k = node.has_input(1) ? node.known_integer(1) : node.integer("k");
  require(k >= 0 && k <= x.shape[axis], "k is {}, but the axis has size {}", k, x.shape[axis]);
  node.ignore("sorted");  // Sorted is one of the orders allowed without it.
  const bool largest = node.find<std::int64_t>("largest").value_or(1) != 0;
  const Value order =
      builder.sort(x.permuted(moving(axis, last, x.rank())), k, largest).permuted(moving(last, axis, x.rank()));
  std::vector<Expr> at = coordinates(order.shape);
  at[axis] = order;
  return {builder.map(element_at(x, at)), widened(builder, order)};
}

// The inverse of take(): element i goes to places[i], which are a permutation.
Value put(Builder& builder, const Value& elements, const Value& places) {
  Value result = builder.empty(elements.dtype, elements.shape);
  builder.scatter(result, places, elements, 1);
  return result;
}

// One-dimensional keys in runs of equal ones.
struct Runs {
  Value order;    // The keys' positions, sorted.
  Value starts;   // For each of those, whether it starts a run.
  Value numbers;  // For each key, the number of its run.
};

Runs runs_of(Builder& builder, const Value& keys) {
  const Value order = builder.sort(keys, keys.size());
  const Value sorted = builder.map(take(keys, 0, order));
  const Expr index = coordinate(keys.shape, 0);
  const Expr previous = element_at(sorted, {formula_of("maximum", {index, 1}) - 1});
  Expr same = formula_of("equal", {sorted, previous});
  if (is_float(keys.dtype)) same = same + formula_of("is_nan", {sorted}) * formula_of("is_nan", {previous});
  const Expr differs = 1 - same.keeping_subnormals(reaches_subnormals(keys.dtype)).to(DType::int32);
  const Value numbers = builder.scan("add", differs, 0);
  return {order, builder.map((differs + formula_of("equal", {index, 0})).to(DType::boolean)),
          put(builder, numbers, order)};
}

// A key for each row of a matrix that orders as the rows do in a dictionary. Each round halves the columns: it replaces
// elements by their ranks, and joins neighbours into one wider number.
Value row_keys(Builder& builder, Value matrix) {
  const std::int64_t rows = matrix.shape[0];
  if (matrix.size() == 0) return builder.map(Expr(Number(0.0), DType::int32).broadcast_to({rows}));
  while (matrix.shape[1] > 1) {
    const std::int64_t columns = matrix.shape[1];
    const Value ranks = builder.reshape(runs_of(builder, flat(builder, matrix)).numbers, matrix.shape);
    const std::vector<Expr> at = coordinates({rows, ceil_div(columns, 2)});
    const Expr right = element_at(ranks, {at[0], formula_of("minimum", {at[1] * 2 + 1, columns - 1})});
    matrix = builder.map(Expr(ranks.sliced(1, 0, ceil_div(columns, 2), 2)).to(DType::int64) * ranks.size() + right);
  }
  return flat(builder, matrix);
}

Values unique(Node& node) {
  Builder& builder = node.builder();
  const std::optional<std::int64_t> given_axis = node.find<std::int64_t>("axis");
  const Value x = given_axis ? node.input(0) : flat(builder, node.input(0));
  const int axis = checked_axis(given_axis.value_or(0), x.rank());
  const std::int64_t length = x.shape[axis];
  const Value slices = x.permuted(moving(axis, 0, x.rank()));
  const Runs runs = runs_of(
      builder, row_keys(builder, builder.reshape(slices, {length, element_count(std::span(slices.shape).subspan(1))})));

  const Value starts = positions_of_nonzero(node, runs.starts);
  const Expr next = coordinate(starts.shape, 0) + Expr(1);
  Value counts = builder.map(formula_of("if_less", {next, starts.size(), element_at(starts, {next}), length}) - starts);
  Value firsts = builder.map(take(runs.order, 0, starts));
  Value inverse = runs.numbers;
  if (!node.flag("sorted")) {
    const Value by_appearance = builder.sort(firsts, firsts.size());
    inverse = builder.map(take(put(builder, coordinate(firsts.shape, 0), by_appearance), 0, inverse));
    counts = builder.map(take(counts, 0, by_appearance));
    firsts = builder.map(take(firsts, 0, by_appearance));
  }
  return {builder.map(take(x, axis, firsts)), widened(builder, firsts), widened(builder, inverse),
          widened(builder, counts)};
}

const OperatorFamily family([]() -> OperatorTable {
  return {{"Compress", compress}, {"NonZero", non_zero}, {"TopK", top_k}, {"Unique", unique}};
});

}  // namespace
}  // namespace opkiln
