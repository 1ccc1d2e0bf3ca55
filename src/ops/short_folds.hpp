// Folds whose terms are often few.
#pragma once

#include "graph/builder.hpp"

namespace opkiln {

// Takes a value whose first axes are the folded ones, and gives its part in a term.
using Pick = std::function<Value(Value)>;

// The "sum", "maximum" or "minimum" of a term over axes of these sizes, none 0, which the result does not have. Each
// value that varies along them must come through the Pick. A few terms are written out as one expression where that is
// faster than a reduction.
Expr fold_terms(Builder& builder, const std::string& fold, const Shape& counts,
                const std::function<Expr(const Pick&)>& term);

}  // namespace opkiln
