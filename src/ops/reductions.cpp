#include <algorithm>

#include "graph/indexing.hpp"
#include "ops/elementwise.hpp"
#include "ops/norms.hpp"

namespace opkiln {
namespace {

using Reduction = Value (*)(Builder&, const Value& x, const Axes&);

Value finished(Node& node, const Value& reduced, const Axes& axes) {
  if (node.flag("keepdims")) return reduced;
  Shape shape;
  for (int axis = 0; axis < reduced.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(reduced.shape[axis]);
  }
  return node.builder().reshape(reduced, shape);
}

Lowering over_axes(Reduction reduction) {
  return [reduction](Node& node) -> Values {
    const Value& x = node.input(0);
    Axes axes = checked_axes(node.integers_from("axes", 1).value_or(Shape()), x.rank());
    if (!node.flag("noop_with_empty_axes") && axes.empty()) axes = axes_from(0, x.rank());
    std::ranges::sort(axes);
    return {finished(node, reduction(node.builder(), x, axes), axes)};
  };
}

Value plain(Builder& builder, const char* fold, const Value& x, const Axes& axes) {
  return builder.reduce({fold}, x, axes, [&](const Expr& result) { return result.to(x.dtype); });
}

Value reduce_sum(Builder& builder, const Value& x, const Axes& axes) { return plain(builder, "sum", x, axes); }
Value reduce_product(Builder& builder, const Value& x, const Axes& axes) { return plain(builder, "product", x, axes); }
Value reduce_sum_square(Builder& builder, const Value& x, const Axes& axes) {
  return plain(builder, "sum_of_squares", x, axes);
}
Value reduce_l1(Builder& builder, const Value& x, const Axes& axes) {
  return plain(builder, "sum_of_magnitudes", x, axes);
}
Value reduce_max(Builder& builder, const Value& x, const Axes& axes) {
  return extreme(builder, x, axes, Extreme::largest, x.dtype);
}
Value reduce_min(Builder& builder, const Value& x, const Axes& axes) {
  return extreme(builder, x, axes, Extreme::smallest, x.dtype);
}
Value reduce_mean(Builder& builder, const Value& x, const Axes& axes) { return mean(builder, x, axes, x.dtype); }

Value reduce_l2(Builder& builder, const Value& x, const Axes& axes) {
  if (is_float(x.dtype)) return lp_norm(builder, x, axes, 2, x.dtype);
  // One Newton step from the float root leaves the whole root, or one more.
  return builder.reduce({"sum_of_squares"}, Expr(x).to(DType::uint64), axes, [&](const Expr& sum) {
    const Expr guess = formula_of("sqrt", {sum.to(DType::float32)}).to(DType::uint64);
    const Expr root = formula_of("minimum", {(guess + sum / guess) / 2, std::int64_t{0xFFFFFFFF}});
    return (root - formula_of("less", {sum, root * root})).to(x.dtype);
  });
}

Value reduce_log_sum(Builder& builder, const Value& x, const Axes& axes) {
  return builder.reduce({"sum"}, as_real(x), axes,
                        [&](const Expr& sum) { return formula_of("log", {sum}).to(x.dtype); });
}

Value reduce_log_sum_exp(Builder& builder, const Value& x, const Axes& axes) {
  return builder.reduce({"log_sum_exp"}, as_real(x), axes, [&](const Expr& result) { return result.to(x.dtype); });
}

Lowering arg_extreme(Extreme which) {
  return [which](Node& node) -> Values {
    const Value& x = node.input(0);
    const int axis = checked_axis(node.integer("axis"), x.rank());
    require(x.shape[axis] > 0, "axis {} of shape {} is empty", axis, x.shape);
    return {finished(node, index_of_extreme(node.builder(), x, axis, which, node.flag("select_last_index")), {axis})};
  };
}

const OperatorFamily family([]() -> OperatorTable {
  return {
      {"ArgMax", arg_extreme(Extreme::largest)},   {"ArgMin", arg_extreme(Extreme::smallest)},
      {"ReduceL1", over_axes(reduce_l1)},          {"ReduceL2", over_axes(reduce_l2)},
      {"ReduceLogSum", over_axes(reduce_log_sum)}, {"ReduceLogSumExp", over_axes(reduce_log_sum_exp)},
      {"ReduceMax", over_axes(reduce_max)},        {"ReduceMean", over_axes(reduce_mean)},
      {"ReduceMin", over_axes(reduce_min)},        {"ReduceProd", over_axes(reduce_product)},
      {"ReduceSum", over_axes(reduce_sum)},        {"ReduceSumSquare", over_axes(reduce_sum_square)},
  };
});

}  // namespace
}  // namespace opkiln
