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
  const Expr real = is_float(x.dtype) ? Expr(x) : Expr(x).to(DType::float32);
  const Expr y = formula_of("shrink", {real, lambd, bias});
  return {
      node.builder().map(y.keeping_subnormals(reaches_subnormals(x.dtype) || reaches_subnormals(lambd)).to(x.dtype))};
}

const OperatorFamily family([]() -> OperatorTable {
  return {
      {"Shrink", shrink},
      {"Sigmoid", elementwise("sigmoid")},
  };
});

}  // namespace
}  // namespace opkiln
