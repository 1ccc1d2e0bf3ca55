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

bool reaches_subnormals(DType dtype) { return dtype == DType::float32 || dtype == DType::bfloat16; }

bool reaches_subnormals(double attribute) {
  return attribute != 0 && std::abs(attribute) < std::numeric_limits<float>::min();
}

}  // namespace opkiln
