// Exact arithmetic between 64-bit integer tensors and real numbers, which no float type can hold both of. The real is
// turned into integer bounds and offsets while lowering.
#pragma once

#include "graph/expr.hpp"

namespace opkiln {

// x < limit ? yes : no
Expr if_below(const Value& x, double limit, const Expr& yes, const Expr& no);
// x > limit ? yes : no
Expr if_above(const Value& x, double limit, const Expr& yes, const Expr& no);

// x + real, truncated toward zero and saturated. NaN gives 0.
Expr add_real(const Value& x, double real);

}  // namespace opkiln
