// Norms and moments over axes, which several operator families share. The axes stay in the results, with size 1.
#pragma once

#include "ops/node.hpp"

namespace opkiln {

// (sum of |x|^p)^(1/p), in x's type. Neither overflows nor underflows when the result is representable.
Value lp_norm(Builder& builder, const Value& x, const Axes& axes, double p);

struct Moments {
  Value mean;
  Value variance;  // Of the population, and centred.
};

// In the lane type of x.
Moments moments(Builder& builder, const Expr& x, const Axes& axes, Subnormals subnormals);

}  // namespace opkiln
