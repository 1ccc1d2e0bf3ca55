// Arithmetic, rounding and the elementary functions.
#include "ops/elementwise.hpp"

namespace opkiln {
namespace {

Values reciprocal(Node& node) {
  return {node.builder().map(formula_of("divide", {1, node.input(0)}).to(node.input(0).dtype))};
}

// Version 9 takes integers too.
Values erf(Node& node) {
  const Value& x = node.input(0);
  return {
      node.builder().map(formula_of("erf", {Expr(x).to(is_float(x.dtype) ? x.dtype : DType::float32)}).to(x.dtype))};
}

Values mod(Node& node) { return binary(node.flag("fmod") ? "truncated_remainder" : "remainder")(node); }

// The formula folded over all the inputs, from the left.
Expr folded(const Node& node, const std::string& formula) {
  Expr result = node.input(0);
  for (std::size_t i = 1; i < node.input_count(); ++i) result = formula_of(formula, {result, node.input(i)});
  return result;
}

Lowering extreme(std::string formula) {
  return [formula = std::move(formula)](Node& node) -> Values {
    const DType dtype = node.input(0).dtype;
    return {node.builder().map(folded(node, formula).keeping_subnormals(reaches_subnormals(dtype)).to(dtype))};
  };
}

Values sum(Node& node) { return {node.builder().map(folded(node, "add").to(node.input(0).dtype))}; }

Values mean(Node& node) {
  return {node.builder().map((folded(node, "add") / static_cast<double>(node.input_count())).to(node.input(0).dtype))};
}

Values clip(Node& node) {
  const Value& x = node.input(0);
  const auto bound = [&](std::string_view name, std::size_t index, double sign) -> Expr {
    if (const auto attribute = node.find<double>(name)) return *attribute;
    if (!node.has_input(index)) return sign * (is_float(x.dtype) ? largest_finite(x.dtype) : 0x1p64);
    const Value& given = node.input(index);
    require(given.size() == 1, "{} has shape {}, but must be a scalar", name, given.shape);
    return node.builder().reshape(given, {});
  };
  return {node.builder().map(choice_of("clip", {x, bound("min", 1, -1), bound("max", 2, 1)}).to(x.dtype))};
}

Expr integer_to_integer(const Value& x, const Value& n) {
  if (n.dtype == DType::uint64) {
    // Powers repeat with a period that divides 2^62, so this brings the exponent into int64 and changes none.
    constexpr std::int64_t period = std::int64_t{1} << 62;
    const Expr reduced = formula_of("minimum", {n, formula_of("bit_and", {n, period - 1}) + period});
    return formula_of("power", {Expr(x).to(DType::int64), reduced});
  }
  const bool wide = size_of(n.dtype) == 8 || n.dtype == DType::uint32;
  return formula_of("power", {Expr(x).to(wide ? DType::int64 : x.dtype), n});
}

// Exact for a whole exponent, while the result fits. Otherwise computed in the exponent's lane, and saturated.
Expr integer_to_real(const Value& x, const Value& y) {
  const Expr real = formula_of("power", {Expr(x).to(lane_of(y.dtype)), y});
  const Expr exact = formula_of("power", {x, y});
  const Expr whole = formula_of("equal", {formula_of("round", {y}), y});
  const Expr use_exact = formula_of("if_less", {formula_of("abs", {real}), largest_finite(x.dtype), whole, 0});
  // An exponent beyond this is even and may not fit the integer type.
  const Expr moderate = formula_of("if_less", {formula_of("abs", {y}), 0x1p24, use_exact, 0});
  return formula_of("where", {moderate.to(x.dtype), exact, real});
}

Expr real_to_any(const Value& x, const Value& y) {
  Expr power = formula_of("power", {y.dtype == DType::float64 ? Expr(x).to(y.dtype) : x, y});
  if (is_float(y.dtype) || size_of(y.dtype) < 4) return power;
  // A large odd exponent becomes even as a float.
  const Expr odd = formula_of("bit_and", {y, 1}).to(power.dtype());
  return formula_of("where", {odd, formula_of("copysign", {power, x}), power});
}

Values pow(Node& node) {
  const auto [x, y] = operands_of(node);
  const auto power = is_float(x.dtype) ? real_to_any : is_float(y.dtype) ? integer_to_real : integer_to_integer;
  return {node.builder().map(power(x, y).to(x.dtype))};
}

const OperatorFamily family([]() -> OperatorTable {
  return {
      {"Abs", elementwise("abs")},
      {"Acos", elementwise("acos")},
      {"Acosh", elementwise("acosh")},
      {"Add", binary("add")},
      {"Asin", elementwise("asin")},
      {"Asinh", elementwise("asinh")},
      {"Atan", elementwise("atan")},
      {"Atanh", elementwise("atanh")},
      {"Ceil", elementwise("ceil")},
      {"Clip", clip},
      {"Cos", elementwise("cos")},
      {"Cosh", elementwise("cosh")},
      {"Div", binary("divide")},
      {"Erf", erf},
      {"Exp", elementwise("exp")},
      {"Floor", elementwise("floor")},
      {"Log", elementwise("log")},
      {"Max", extreme("maximum")},
      {"Mean", mean},
      {"Min", extreme("minimum")},
      {"Mod", mod},
      {"Mul", binary("multiply")},
      {"Neg", elementwise("negate")},
      {"Pow", pow},
      {"Reciprocal", reciprocal},
      {"Round", elementwise("round")},
      {"Sign", elementwise("sign")},
      {"Sin", elementwise("sin")},
      {"Sinh", elementwise("sinh")},
      {"Sqrt", elementwise("sqrt")},
      {"Sub", binary("subtract")},
      {"Sum", sum},
      {"Tan", elementwise("tan")},
      {"Tanh", elementwise("tanh")},
  };
});

}  // namespace
}  // namespace opkiln
