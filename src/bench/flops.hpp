// The arithmetic that products and convolutions call for.
#pragma once

#include "opkiln/opkiln.hpp"

namespace opkiln::bench {

// Two for each term of the operator's sums as its definition writes them, whatever a kernel saves. Attention leaves
// out the keys that is_causal hides. 0 for an operator that is not such a product.
double flops_of(const Operator& op, const Plan& plan);

}  // namespace opkiln::bench
