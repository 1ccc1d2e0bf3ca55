// Helpers for operators that are a formula at each position.
#pragma once

#include "ops/table.hpp"

namespace opkiln {

// The formula of the operator's inputs, followed by the named float attributes. The result has the first input's type.
Lowering elementwise(std::string formula, std::vector<std::string_view> attributes = {});

// The two inputs of a binary operator. Before opset 7, attributes say how the second broadcasts.
std::pair<Value, Value> operands_of(Node& node);

// The formula of those two, in the first one's type.
Lowering binary(std::string formula);

// A formula that only compares and chooses, and so keeps subnormals on a GPU.
Expr choice_of(std::string formula, std::vector<Expr> arguments);

// Integers as float32, and floats as they are.
inline Expr as_real(const Value& x) { return is_float(x.dtype) ? Expr(x) : Expr(x).to(DType::float32); }

// Whether values of this type, or this attribute value, can be subnormal as float32.
bool reaches_subnormals(DType dtype);
bool reaches_subnormals(double attribute);

}  // namespace opkiln
