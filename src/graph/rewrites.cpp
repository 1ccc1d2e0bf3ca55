#include "graph/rewrites.hpp"

#include <algorithm>
#include <map>

namespace opkiln {
namespace {

std::size_t operand_count(const Expr& expression) {
  Values operands;
  record(expression, operands);
  return std::ranges::count_if(operands, [](const Value& value) { return value.buffer != counting_buffer; });
}

}  // namespace

Expr hoist_broadcasts(const Expr& expression, std::int64_t positions, const Materialize& materialize) {
  // Below this, one more primitive costs more than the repeated work.
  constexpr std::int64_t fewest_positions = 2048;
  if (positions < fewest_positions) return expression;
  const auto is_small = [&](const Shape& shape) { return element_count(shape) * 16 <= positions; };
  std::map<const Expr::Node*, Expr> hoisted;
  std::vector<Expr> originals;  // Keeps the keys above alive.
  return expression.rewritten([&](Expr::Node& node) {
    if (is_small(node.shape)) return;
    for (Expr& argument : node.arguments) {
      if (argument.node().arguments.empty() || !is_small(argument.shape())) continue;
      if (!hoisted.contains(&argument.node()))
        hoisted.emplace(&originals.emplace_back(argument).node(), materialize(argument));
      argument = hoisted.at(&argument.node());
    }
  });
}

Expr limit_operands(const Expr& expression, std::size_t limit, const Materialize& materialize) {
  if (operand_count(expression) <= limit) return expression;
  return expression.rewritten([&](Expr::Node& node) {
    while (operand_count(Expr(node)) > limit) {
      Expr& largest = *std::ranges::max_element(node.arguments, {}, operand_count);
      if (operand_count(largest) <= 1) break;
      largest = materialize(largest);
    }
  });
}

}  // namespace opkiln
