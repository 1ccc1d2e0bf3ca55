#include "ops/norms.hpp"

#include <cmath>

#include "graph/indexing.hpp"
#include "ops/elementwise.hpp"

namespace opkiln {
std::int64_t length_over(const Shape& shape, const Axes& axes) {
  std::int64_t length = 1;
  for (const int axis : axes) length *= shape[axis];
  return length;
}

Value mean(Builder& builder, const Value& x, const Axes& axes, DType dtype) {
  const DType lane = is_float(x.dtype) ? lane_of(x.dtype) : is_signed_integer(x.dtype) ? DType::int64 : DType::uint64;
  return builder.reduce({"sum"}, Expr(x).to(lane), axes,
                        [&](const Expr& sum) { return (sum / length_over(x.shape, axes)).to(dtype); });
}

Value inverse_deviation(Builder& builder, const Expr& x, DType source, const Axes& axes, double epsilon) {
  const auto length = static_cast<double>(length_over(x.shape(), axes));
  if (source == DType::float16) {
    return builder.reduce({"sum_of_squares"}, x, axes,
                          [&](const Expr& sum) { return formula_of("rsqrt", {sum / length + epsilon}); });
  }
  return builder.reduce({"euclidean_norm"}, x, axes, [&](const Expr& norm) {
    return formula_of("inverse_deviation", {norm / std::sqrt(length), epsilon});
  });
}

Value extreme(Builder& builder, const Value& x, const Axes& axes, Extreme which, DType dtype) {
  const bool largest = which == Extreme::largest;
  if (length_over(x.shape, axes) == 0) {
    Shape shape = x.shape;
    for (const int axis : axes) shape[axis] = 1;
    const Number end =
        dtype == DType::boolean ? Number(largest ? 0.0 : 1.0) : Number(largest ? -INFINITY : double{INFINITY});
    return builder.map(Expr(end, dtype).broadcast_to(shape));
  }
  return builder.reduce({largest ? "maximum" : "minimum"}, x, axes,
                        [&](const Expr& result) { return result.to(dtype); });
}

Value index_of_extreme(Builder& builder, const Value& x, int axis, Extreme which, bool last) {
  const std::int64_t length = x.shape[axis];
  const DType lane = lane_of(x.dtype);
  const Value best = extreme(builder, x, {axis}, which, lane);
  const Value position = coordinate(x.shape, axis).sliced(axis, last ? length - 1 : 0, length, last ? -1 : 1);
  const auto marked = [&](const Expr& index) {
    return formula_of("index_if_extreme", {x, best, index}).keeping_subnormals(reaches_subnormals(x.dtype));
  };
  // The positions are counted in x's own lanes where those hold them exactly.
  const bool fits = size_of(lane) == 8 || length <= (is_float(lane) ? 1 << 24 : (std::int64_t{1} << 31) - 1);
  const Expr candidates =
      fits ? marked(position)
           : formula_of("where", {formula_of("equal", {marked(0), 0}).to(position.dtype), position, length});
  return builder.reduce({"minimum"}, candidates, {axis}, [&](const Expr& first) {
    return last ? (length - 1) - first.to(DType::int64) : first.to(DType::int64);
  });
}

Value lp_norm(Builder& builder, const Expr& x, const Axes& axes, double p, DType dtype) {
  require(std::isfinite(p) && p != 0, "p is {}, but must be finite and not zero", p);
  const auto narrow = [&](const Expr& norm) { return norm.to(dtype); };
  if (length_over(x.shape(), axes) == 1) return builder.map(narrow(formula_of("abs", {x})));
  if (p == 1)
    return builder.reduce({"sum_of_magnitudes", 0, Subnormals{reaches_subnormals(x.dtype())}}, x, axes, narrow);
  if (p != 2) return builder.reduce({"power_norm", p}, x, axes, narrow);
  if (x.dtype() != DType::float16) return builder.reduce({"euclidean_norm"}, x, axes, narrow);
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
