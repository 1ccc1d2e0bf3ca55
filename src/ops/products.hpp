// What the operators that multiply matrices or convolve have in common.
#pragma once

#include "graph/matrices.hpp"
#include "ops/indices.hpp"

namespace opkiln {

// The expression in memory and in this type. A plain value of that type is not copied.
Value computed(Builder& builder, const Expr& expression, DType dtype);

// Two values of one type, one after the other along an axis.
Value concatenated(Builder& builder, const Value& first, const Value& second, int axis);

// The input, which must have this shape.
const Value& shaped_input(const Node& node, std::size_t index, const Shape& shape);

// An input that must have one element, with no axes.
Value scalar_input(const Node& node, std::size_t index);

// The int32 sums of a quantised product, whose unit is `scale`, in the type and scale of the inputs `y_scale` and the
// one after it.
Value requantized(const Node& node, const Expr& sums, const Expr& scale, std::size_t y_scale);

}  // namespace opkiln
