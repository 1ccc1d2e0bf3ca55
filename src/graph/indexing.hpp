// Expressions that compute where to load from.
#pragma once

#include "graph/expr.hpp"

namespace opkiln {

// The narrowest of int32 and int64 that can count this many elements.
DType index_type(std::int64_t count);

// Each position's coordinate along one axis of a shape, in a view that has size 1 on the other axes. It takes no
// memory, and its views are coordinates too.
Value coordinate(const Shape& shape, int axis);
// The coordinates along every axis.
std::vector<Expr> coordinates(const Shape& shape);

// An index of an integer type into an axis of `size`, counted from the end if it is negative, as index_type(size). One
// that is out of range makes the run fail with an error that starts with `what`.
Expr checked_index(const Expr& index, std::int64_t size, std::string what);

// The element of `table` at one integer expression for each of its axes, which broadcast together. Plain coordinates
// cost nothing. Whatever the indices, nothing outside the table is read, but only checked_index reports a bad one.
Expr element_at(const Value& table, const std::vector<Expr>& indices);

// What a run that met a bad index says.
std::string bad_index_message(std::string_view what, std::int64_t index, std::int64_t size);

}  // namespace opkiln
