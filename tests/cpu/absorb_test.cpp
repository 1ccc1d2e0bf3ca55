#include "cpu/absorb.hpp"

#include "graph/expr.hpp"
#include "support/devices.hpp"

namespace opkiln::testing {
namespace {

std::string absorbed(const Expr& expression) {
  Values operands;
  Tape tape = record(expression, operands);
  cpu::absorb_conversions(tape, cpu::kernels_for(simd_targets()[0]));
  return to_string(tape);
}

TEST(Absorb, DropsOnlyConversionsThatNothingElseNeeds) {
  const Expr x = Value{.buffer = 0, .dtype = DType::float32};
  const Expr half = Value{.buffer = 1, .dtype = DType::float16};
  const Expr flag = Value{.buffer = 2, .dtype = DType::boolean};
  const Expr less = formula_of("less", {x, half});
  EXPECT_EQ(absorbed(less.to(DType::boolean)), "less(x0, float32(x1))");
  EXPECT_EQ(absorbed(less.to(DType::int8)), "int8(less(x0, float32(x1)))");
  EXPECT_EQ(absorbed(formula_of("where", {flag.to(DType::float32), x, x})), "where(x0, x1, x1)");
  EXPECT_EQ(absorbed(formula_of("where", {flag.to(DType::float32), x, flag})), "where(x0, x1, float32(x0))");
  EXPECT_EQ(absorbed(less + less.to(DType::boolean)), "t3 = less(x0, float32(x1)); add(t3, float32(bool(t3)))");
}

}  // namespace
}  // namespace opkiln::testing
