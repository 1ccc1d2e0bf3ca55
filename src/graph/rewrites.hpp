// Rewrites of an expression that move parts of it into primitives of their own.
#pragma once

#include "graph/expr.hpp"

namespace opkiln {

// Computes an expression into a buffer.
using Materialize = std::function<Value(const Expr&)>;

// Materialises the parts that are far smaller than the whole, so that they are computed once.
Expr hoist_broadcasts(const Expr& expression, std::int64_t positions, const Materialize& materialize);

// Materialises parts until none loads from more than `limit` operands.
Expr limit_operands(const Expr& expression, std::size_t limit, const Materialize& materialize);

}  // namespace opkiln
