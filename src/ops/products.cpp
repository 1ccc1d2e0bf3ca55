#include "ops/products.hpp"

namespace opkiln {

Value computed(Builder& builder, const Expr& expression, DType dtype) {
  const Expr::Node& node = expression.node();
  const bool is_plain = node.step.kind == Step::Kind::load && node.arguments.empty();
  if (is_plain && expression.dtype() == dtype) return node.value.broadcast_to(node.shape);
  return builder.map(expression.to(dtype));
}

Value concatenated(Builder& builder, const Value& first, const Value& second, int axis) {
  Shape shape = first.shape;
  shape[axis] += second.shape[axis];
  Value both = builder.empty(first.dtype, shape);
  builder.store(both.sliced(axis, 0, first.shape[axis]), first);
  builder.store(both.sliced(axis, first.shape[axis], second.shape[axis]), second);
  return both;
}

const Value& shaped_input(const Node& node, std::size_t index, const Shape& shape) {
  const Value& input = node.input(index);
  require(input.shape == shape, "{} has shape {}, but needs {}", node.input_name(index), input.shape, shape);
  return input;
}

Value scalar_input(const Node& node, std::size_t index) {
  const Value& input = node.input(index);
  require(input.size() == 1, "{} has shape {}, but must be one number", node.input_name(index), input.shape);
  return node.builder().reshape(input, {});
}

Value requantized(const Node& node, const Expr& sums, const Expr& scale, std::size_t y_scale) {
  const Value zero = scalar_input(node, y_scale + 1);
  const Expr factor = scale / scalar_input(node, y_scale);
  return node.builder().map(formula_of("requantize", {sums.to(DType::float32), factor, zero}).to(zero.dtype));
}

}  // namespace opkiln
