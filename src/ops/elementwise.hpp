// Helpers for operators that are a formula at each position.
#pragma once

#include "ops/table.hpp"

namespace opkiln {

// The formula of the operator's inputs, followed by the named float attributes. The result has the first input's type.
Lowering elementwise(std::string formula, std::vector<std::string_view> attributes = {});

// Whether values of this type, or this attribute value, can be subnormal as float32.
bool reaches_subnormals(DType dtype);
bool reaches_subnormals(double attribute);

}  // namespace opkiln
