#include "ops/norms.hpp"

#include <cmath>

#include "ops/elementwise.hpp"

namespace opkiln {
namespace {

std::int64_t length_over(const Shape& shape, const Axes& axes) {
  std::int64_t length = 1;
  for (const int axis : axes) length *= shape[axis];
  return length;
}

}  // namespace

Value lp_norm(Builder& builder, const Value& x, const Axes& axes, double p) {
  require(std::isfinite(p) && p != 0, "p is {}, but must be finite and not zero", p);
  const auto narrow = [&](const Expr& norm) { return norm.to(x.dtype); };
  if (length_over(x.shape, axes) == 1) return builder.map(narrow(formula_of("abs", {x})));
  if (p == 1) return builder.reduce({"sum_of_magnitudes", 0, Subnormals{reaches_subnormals(x.dtype)}}, x, axes, narrow);
  if (p != 2) return builder.reduce({"power_norm", p}, x, axes, narrow);
  if (x.dtype != DType::float16) return builder.reduce({"euclidean_norm"}, x, axes, narrow);
  // Squares of float16 are far inside float32's range.
  return builder.reduce({"sum_of_squares"}, x, axes,
                        [&](const Expr& sum) { return narrow(formula_of("sqrt", {sum})); });
}

Moments moments(Builder& builder, const Expr& x, const Axes& axes, Subnormals subnormals) {
  const bool keep = subnormals == Subnormals::keep;
  const auto length = static_cast<double>(length_over(x.shape(), axes));
  const Value mean = builder.reduce({"sum", 0, subnormals}, x, axes,
                                    [&](const Expr& sum) { return (sum / length).keeping_subnormals(keep); });
  // By way of the norm, since the sum of the squares may overflow where their mean does not.
  const Value variance =
      builder.reduce({"euclidean_norm"}, (x - mean).keeping_subnormals(keep), axes,
                     [&](const Expr& norm) { return (norm / length * norm).keeping_subnormals(keep); });
  return {mean, variance};
}

}  // namespace opkiln
