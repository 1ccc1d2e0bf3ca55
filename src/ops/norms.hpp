// Means, norms and extremes over axes, which several operator families share. The axes stay in the results, with
// size 1.
#pragma once

#include "ops/node.hpp"

namespace opkiln {

std::int64_t length_over(const Shape& shape, const Axes& axes);

// Integers are summed in 64 bits, and the quotient is truncated.
Value mean(Builder& builder, const Value& x, const Axes& axes, DType dtype);

// (sum of |x|^p)^(1/p). Neither overflows nor underflows when the result is representable.
Value lp_norm(Builder& builder, const Expr& x, const Axes& axes, double p, DType dtype);

// 1 / sqrt(mean of x^2 + epsilon) in x's lane type, for an x that is made of elements of `source`.
Value inverse_deviation(Builder& builder, const Expr& x, DType source, const Axes& axes, double epsilon);

enum class Extreme { largest, smallest };

// NaN if any element is. With no elements, the other end of the type's range.
Value extreme(Builder& builder, const Value& x, const Axes& axes, Extreme which, DType dtype);
// As int64: the first of the extremes, or the last. NaN counts as the most extreme.
Value index_of_extreme(Builder& builder, const Value& x, int axis, Extreme which, bool last);

struct Moments {
  Value mean;
  Value variance;  // Of the population, and centred.
};

// In the lane type of x.
Moments moments(Builder& builder, const Expr& x, const Axes& axes, Subnormals subnormals);

}  // namespace opkiln
