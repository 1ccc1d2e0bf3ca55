// Comparison, selection, and operations on truth values and bits.
#include "ops/compact.hpp"
#include "ops/elementwise.hpp"

namespace opkiln {
namespace {

enum class Order { given, swapped };

Lowering comparison(std::string formula, Order order = Order::given) {
  return [formula = std::move(formula), order](Node& node) -> Values {
    auto [a, b] = operands_of(node);
    if (order == Order::swapped) std::swap(a, b);
    return {node.builder().map(choice_of(formula, {a, b}).to(DType::boolean))};
  };
}

// Exclusive or with a constant: 1 negates a truth value, and -1 flips every bit.
Lowering flipped(int bits) {
  return [bits](Node& node) -> Values {
    return {node.builder().map(formula_of("bit_xor", {node.input(0), bits}).to(node.input(0).dtype))};
  };
}

Values bit_shift(Node& node) {
  const std::string direction = node.text("direction");
  require(direction == "LEFT" || direction == "RIGHT", "direction is {:?}, but must be LEFT or RIGHT", direction);
  return binary(direction == "LEFT" ? "shift_left" : "shift_right")(node);
}

Values is_nan(Node& node) {
  return {node.builder().map(formula_of("is_nan", {elements_of(node.builder(), node.input(0))}).to(DType::boolean))};
}

Values is_inf(Node& node) {
  const Expr x = elements_of(node.builder(), node.input(0));
  const Expr found =
      formula_of("is_infinite", {x, int{node.flag("detect_negative")}, int{node.flag("detect_positive")}});
  return {node.builder().map(found.to(DType::boolean))};
}

Values where(Node& node) {
  const DType dtype = node.input(1).dtype;
  const Expr condition = Expr(node.input(0)).to(lane_of(dtype));
  return {node.builder().map(formula_of("where", {condition, node.input(1), node.input(2)}).to(dtype))};
}

const OperatorFamily family([]() -> OperatorTable {
  return {
      {"And", binary("bit_and")},
      {"BitShift", bit_shift},
      {"BitwiseAnd", binary("bit_and")},
      {"BitwiseNot", flipped(-1)},
      {"BitwiseOr", binary("bit_or")},
      {"BitwiseXor", binary("bit_xor")},
      {"Equal", comparison("equal")},
      {"Greater", comparison("less", Order::swapped)},
      {"GreaterOrEqual", comparison("less_equal", Order::swapped)},
      {"IsInf", is_inf},
      {"IsNaN", is_nan},
      {"Less", comparison("less")},
      {"LessOrEqual", comparison("less_equal")},
      {"Not", flipped(1)},
      {"Or", binary("bit_or")},
      {"Where", where},
      {"Xor", binary("bit_xor")},
  };
});

}  // namespace
}  // namespace opkiln
