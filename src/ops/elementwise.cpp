#include "ops/elementwise.hpp"

#include <cmath>
#include <limits>

namespace opkiln {

Lowering elementwise(std::string formula, std::vector<std::string_view> attributes) {
  return [formula = std::move(formula), attributes = std::move(attributes)](Node& node) -> Values {
    std::vector<Expr> arguments;
    arguments.reserve(node.schema().inputs.size() + attributes.size());
    for (std::size_t i = 0; i < node.schema().inputs.size(); ++i) arguments.emplace_back(node.input(i));
    for (const std::string_view name : attributes) arguments.emplace_back(node.real(name));
    return {node.builder().map(formula_of(formula, std::move(arguments)).to(node.input(0).dtype))};
  };
}

std::pair<Value, Value> operands_of(Node& node) {
  const Value& a = node.input(0);
  Value b = node.input(1);
  if (node.version() >= 7) return {a, b};
  const std::optional<std::int64_t> axis = node.find<std::int64_t>("axis");
  if (!node.flag("broadcast")) {
    require(a.shape == b.shape, "shapes {} and {} differ, but broadcast is 0", a.shape, b.shape);
  } else if (axis) {
    for (int end = checked_axis(*axis, a.rank()) + b.rank(); end < a.rank(); ++end) b = b.unsqueezed(b.rank());
  }
  require(broadcast_shapes(a.shape, b.shape) == a.shape, "shape {} does not broadcast to {}", b.shape, a.shape);
  return {a, b};
}

Lowering binary(std::string formula) {
  return [formula = std::move(formula)](Node& node) -> Values {
    const auto [a, b] = operands_of(node);
    return {node.builder().map(formula_of(formula, {a, b}).to(a.dtype))};
  };
}

Expr choice_of(std::string formula, std::vector<Expr> arguments) {
  const bool wanted = reaches_subnormals(arguments[0].dtype());
  return formula_of(std::move(formula), std::move(arguments)).keeping_subnormals(wanted);
}

bool reaches_subnormals(DType dtype) { return dtype == DType::float32 || dtype == DType::bfloat16; }

bool reaches_subnormals(double attribute) {
  return attribute != 0 && std::abs(attribute) < std::numeric_limits<float>::min();
}

}  // namespace opkiln
