// Folds whose terms are often few.
#pragma once

#include "graph/builder.hpp"

namespace opkiln {

// The "sum", "maximum" or "minimum" over the axes from `first` up to `end`, none empty, which the result does not have.
// A few terms are written out where that is faster than a reduction.
Expr fold_terms(Builder& builder, const std::string& fold, const Expr& terms, int first, int end);

}  // namespace opkiln
