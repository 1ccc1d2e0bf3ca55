// The compact element types. Back ends see only their bytes: lowerings unpack, decode, encode and pack them here.
//
// An element's code is its bits, as a uint8. An element of an ordinary type is its own code, so all of this takes any
// type.
#pragma once

#include "ops/node.hpp"

namespace opkiln {

// Throws Kind::unsupported for a compact type, unless the operator is one of the few that handle them.
void check_compact_support(std::string_view op, DType dtype);

// The codes in the value's own shape. This costs a kernel for a packed type.
Value codes_of(Builder& builder, const Value& value);

// The numbers that the codes stand for.
Expr decoded(const Expr& codes, DType dtype);

inline Expr elements_of(Builder& builder, const Value& value) { return decoded(codes_of(builder, value), value.dtype); }

// The codes of the numbers. Integers wrap, and floats follow the node's `saturate` and `round_mode`.
Expr encoded(Node& node, const Expr& numbers, DType dtype);

// A tensor with these codes, in `shape`, which holds as many.
Value from_codes(Builder& builder, const Expr& codes, DType dtype, const Shape& shape);

}  // namespace opkiln
