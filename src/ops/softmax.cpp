#include "graph/indexing.hpp"
#include "graph/matrices.hpp"
#include "ops/norms.hpp"
#include "ops/table.hpp"

namespace opkiln {
namespace {

using AlongAxis = Value (*)(Builder&, const Value& x, int axis);

// Before version 13, the axis and all those after it count as one.
Lowering along_axis(AlongAxis function) {
  return [function](Node& node) -> Values {
    const Value& x = node.input(0);
    const int axis = checked_axis(node.integer("axis"), x.rank());
    if (x.size() == 0) return {x};
    Shape shape = x.shape;
    if (node.version() < 13)
      shape = {element_count(std::span(shape).first(axis)), element_count(std::span(shape).subspan(axis))};
    Builder& builder = node.builder();
    return {builder.reshape(function(builder, builder.reshape(x, shape), node.version() < 13 ? 1 : axis), x.shape)};
  };
}

// A NaN reaches the sum whether or not it is the top.
Value top_of(Builder& builder, const Value& x, int axis) {
  return builder.reduce({"any_maximum"}, x, {axis}, as_it_is);
}

Value softmax(Builder& builder, const Value& x, int axis) {
  Expr weight = formula_of("exp_below", {x, top_of(builder, x, axis)});
  // Keeping the exponentials is cheaper than computing them twice only if they never reach memory.
  if (builder.fuses_rows(x, axis)) weight = builder.map(weight);
  const Value scale = builder.reduce({"sum"}, weight, {axis}, [](const Expr& sum) { return 1 / sum; });
  return builder.map((weight * scale).to(x.dtype));
}

Value log_softmax(Builder& builder, const Value& x, int axis) {
  const Value top = top_of(builder, x, axis);
  const Value log_sum = builder.reduce({"sum"}, formula_of("exp_below", {x, top}), {axis},
                                       [](const Expr& sum) { return formula_of("log", {sum}); });
  return builder.map(formula_of("subtract_both", {x, top, log_sum}).to(x.dtype));
}

Value hardmax(Builder& builder, const Value& x, int axis) {
  const Value position = coordinate(x.shape, axis);
  const Expr first = Expr(index_of_extreme(builder, x, axis, Extreme::largest, false)).to(position.dtype);
  return builder.map(formula_of("equal", {first, position}).to(x.dtype));
}

const OperatorFamily family([]() -> OperatorTable {
  return {{"Hardmax", along_axis(hardmax)}, {"LogSoftmax", along_axis(log_softmax)}, {"Softmax", along_axis(softmax)}};
});

}  // namespace
}  // namespace opkiln
