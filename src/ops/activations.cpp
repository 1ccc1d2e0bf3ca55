#include "ops/elementwise.hpp"
#include "ops/exact_integers.hpp"

namespace opkiln {
namespace {

Values shrink(Node& node) {
  const Value& x = node.input(0);
  const double lambd = node.real("lambd");
  const double bias = node.real("bias");
  if (!is_float(x.dtype) && size_of(x.dtype) == 8) {
    const Expr otherwise = if_above(x, lambd, add_real(x, -bias), Expr(std::int64_t{0}, x.dtype));
    return {node.builder().map(if_below(x, -lambd, add_real(x, bias), otherwise))};
  }
  const Expr y = formula_of("shrink", {as_real(x), lambd, bias});
  return {
      node.builder().map(y.keeping_subnormals(reaches_subnormals(x.dtype) || reaches_subnormals(lambd)).to(x.dtype))};
}

Values relu(Node& node) {
  return {node.builder().map(formula_of("maximum", {node.input(0), 0}).to(node.input(0).dtype))};
}

Values thresholded_relu(Node& node) {
  const Value& x = node.input(0);
  return {node.builder().map(formula_of("if_less", {node.real("alpha"), x, x, 0}).to(x.dtype))};
}

Values prelu(Node& node) {
  const Value& x = node.input(0);
  Value slope = node.input(1);
  // Before opset 7, a list of slopes has one for each channel.
  if (node.version() < 7 && slope.rank() == 1) {
    while (slope.rank() < x.rank() - 1) slope = slope.unsqueezed(1);
  }
  require(broadcast_shapes(x.shape, slope.shape) == x.shape, "slope has shape {}, which does not broadcast to X's {}",
          slope.shape, x.shape);
  return {node.builder().map(formula_of("leaky_relu", {x, slope}).to(x.dtype))};
}

Values gelu(Node& node) {
  const std::string approximate = node.text("approximate");
  require(approximate == "none" || approximate == "tanh", "approximate is {:?}, but must be none or tanh", approximate);
  if (approximate == "tanh") return elementwise("gelu_tanh")(node);
  return elementwise(node.input(0).dtype == DType::float16 ? "gelu_of_float16" : "gelu")(node);
}

Values swiglu(Node& node) {
  const Value& a = node.input(0);
  const Value& b = node.input(1);
  require(a.shape == b.shape, "A has shape {} and B has shape {}, but they must be the same", a.shape, b.shape);
  const double alpha = node.real("alpha");
  if (lane_of(a.dtype) == a.dtype) return {node.builder().map(formula_of("swish", {a, alpha}) * b)};
  // The specification's function body rounds a short float after every step.
  const Expr gate = formula_of("sigmoid", {(a * Expr(alpha, a.dtype)).to(a.dtype)}).to(a.dtype);
  return {node.builder().map(((a * gate).to(a.dtype) * b).to(a.dtype))};
}

const OperatorFamily family([]() -> OperatorTable {
  return {
      {"Celu", elementwise("celu", {"alpha"})},
      {"Elu", elementwise("elu", {"alpha"})},
      {"Gelu", gelu},
      {"HardSigmoid", elementwise("hard_sigmoid", {"alpha", "beta"})},
      {"HardSwish", elementwise("hard_swish")},
      {"LeakyRelu", elementwise("leaky_relu", {"alpha"})},
      {"Mish", elementwise("mish")},
      {"PRelu", prelu},
      {"Relu", relu},
      {"Selu", elementwise("selu", {"alpha", "gamma"})},
      {"Shrink", shrink},
      {"Sigmoid", elementwise("sigmoid")},
      {"Softplus", elementwise("softplus")},
      {"Softsign", elementwise("softsign")},
      {"SwiGLU", swiglu},
      {"Swish", elementwise("swish", {"alpha"})},
      {"ThresholdedRelu", thresholded_relu},
  };
});

}  // namespace
}  // namespace opkiln
