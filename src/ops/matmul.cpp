// Products of two matrices, plain and quantised.
#include <cmath>

#include "ops/products.hpp"

namespace opkiln {
namespace {

// Two inputs as NumPy's matmul takes them: a vector is a row on the left and a column on the right.
struct Matrices {
  Value a;
  Value b;
  Shape result;  // Without the axes that vectors were given.
};

Matrices matrices_of(const Node& node, std::size_t left, std::size_t right) {
  const Value& a = node.input(left);
  const Value& b = node.input(right);
  const auto refuse_unless = [&](bool holds, std::string_view rule) {
    require(holds, "{} has shape {} and {} has shape {}, but {}", node.input_name(left), a.shape,
            node.input_name(right), b.shape, rule);
  };
  refuse_unless(a.rank() > 0 && b.rank() > 0, "each needs an axis");
  Matrices both{a.rank() == 1 ? a.unsqueezed(0) : a, b.rank() == 1 ? b.unsqueezed(1) : b, {}};
  refuse_unless(a.shape.back() == both.b.shape[both.b.rank() - 2], "the first's columns must match the second's rows");
  both.result =
      in_context("the batches", [&] { return broadcast_shapes(leading(both.a.shape, 2), leading(both.b.shape, 2)); });
  if (a.rank() > 1) both.result.push_back(a.shape[a.rank() - 2]);
  if (b.rank() > 1) both.result.push_back(b.shape.back());
  return both;
}

enum class Lines { rows, columns };

// A scale or a zero point: one number, or one for each of the lines of the matrices.
std::optional<Value> parameter_of(const Node& node, std::size_t index, const Value& matrices, Lines lines) {
  if (!node.has_input(index)) return std::nullopt;
  if (node.input(index).size() == 1) return scalar_input(node, index);
  const Value& given = node.input(index);
  Value parameter = given.rank() == 1 && lines == Lines::rows ? given.unsqueezed(1) : given;
  Shape widest = matrices.shape;
  widest[matrices.rank() - (lines == Lines::rows ? 1 : 2)] = 1;
  const auto fits = [](std::int64_t size, std::int64_t limit) { return size == 1 || size == limit; };
  require(parameter.rank() <= matrices.rank() &&
              std::equal(parameter.shape.rbegin(), parameter.shape.rend(), widest.rbegin(), fits),
          "{} has shape {}, but must be one number, or one for each of the {} of {}", node.input_name(index),
          given.shape, lines == Lines::rows ? "rows" : "columns", matrices.shape);
  return parameter;
}

Value integer_product(const Node& node, const Matrices& both, std::size_t a_zero, std::size_t b_zero) {
  return node.builder().multiply({both.a, parameter_of(node, a_zero, both.a, Lines::rows)},
                                 {both.b, parameter_of(node, b_zero, both.b, Lines::columns)});
}

Values matmul(Node& node) {
  Builder& builder = node.builder();
  const auto [a, b, shape] = matrices_of(node, 0, 1);
  return {builder.reshape(computed(builder, builder.multiply(a, b), a.dtype), shape)};
}

Values matmul_integer(Node& node) {
  const Matrices both = matrices_of(node, 0, 1);
  return {node.builder().reshape(integer_product(node, both, 2, 3), both.result)};
}

Values qlinear_matmul(Node& node) {
  const Matrices both = matrices_of(node, 0, 3);
  const Expr scale = Expr(*parameter_of(node, 1, both.a, Lines::rows)) * *parameter_of(node, 4, both.b, Lines::columns);
  return {node.builder().reshape(requantized(node, integer_product(node, both, 2, 5), scale, 6), both.result)};
}

Values gemm(Node& node) {
  require(node.input(0).rank() == 2 && node.input(1).rank() == 2,
          "A has shape {} and B has shape {}, but both must be matrices", node.input(0).shape, node.input(1).shape);
  const Value a = node.flag("transA") ? transposed(node.input(0)) : node.input(0);
  const Value b = node.flag("transB") ? transposed(node.input(1)) : node.input(1);
  require(a.shape[1] == b.shape[0], "A has {} columns and B has {} rows after transA and transB, but they must match",
          a.shape[1], b.shape[0]);
  const double alpha = node.real("alpha");
  const double beta = node.real("beta");
  node.ignore("broadcast");
  // Whole factors keep integers exact.
  const auto is_whole = [](double factor) { return factor == std::trunc(factor) && std::abs(factor) < 0x1p31; };
  const bool exact = is_float(a.dtype) || (is_whole(alpha) && is_whole(beta));
  const auto times = [&](const Expr& term, double factor) {
    if (!exact) return term.to(DType::float32) * factor;
    if (factor == 1) return term;
    return is_float(a.dtype) ? term * factor : term * Expr(static_cast<std::int64_t>(factor), DType::int64);
  };
  Expr y = times(node.builder().multiply(a, b), alpha);
  if (node.has_input(2)) {
    const Value& c = node.input(2);
    in_context("C", [&] { return c.broadcast_to(y.shape()); });
    // As in BLAS, a beta of 0 leaves C unread, so that it may hold NaN.
    if (beta != 0) y = y + times(c, beta);
  }
  return {computed(node.builder(), y, a.dtype)};
}

const OperatorFamily family([]() -> OperatorTable {
  return {{"Gemm", gemm}, {"MatMul", matmul}, {"MatMulInteger", matmul_integer}, {"QLinearMatMul", qlinear_matmul}};
});

}  // namespace
}  // namespace opkiln
