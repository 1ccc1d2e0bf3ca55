// Running sums and products.
#include "ops/table.hpp"

namespace opkiln {
namespace {

Lowering cumulative(std::string formula) {
  return [formula = std::move(formula)](Node& node) -> Values {
    const Value& x = node.input(0);
    const int axis = checked_axis(node.known_integer(1), x.rank());
    const bool reverse = node.flag("reverse");
    const auto oriented = [&](const Value& value) {
      return reverse ? value.sliced(axis, x.shape[axis] - 1, x.shape[axis], -1) : value;
    };
    const Value result = oriented(node.builder().scan(formula, oriented(x), axis, node.flag("exclusive")));
    return {result.dtype == x.dtype ? result : node.builder().map(Expr(result).to(x.dtype))};
  };
}

const OperatorFamily family([]() -> OperatorTable {
  return {{"CumSum", cumulative("add")}, {"CumProd", cumulative("multiply")}};
});

}  // namespace
}  // namespace opkiln
