// Helpers for operators that compute with indices.
#pragma once

#include "graph/indexing.hpp"
#include "ops/table.hpp"

namespace opkiln {

// `yes` where the condition is not 0, and else `no`, in the type of `yes`.
Expr choose(const Expr& condition, const Expr& yes, const Expr& no);

// The same bits as integers, which no back end is tempted to tidy.
Value as_bits(const Value& value);

// The slices of `data` along an axis that one-dimensional `indices` name. Nothing is checked.
Expr take(const Value& data, int axis, const Value& indices);

// Numbers as a constant list of this type.
Value table_of(Builder& builder, std::span<const double> numbers, DType dtype);

// A one-dimensional value as a view that runs along one axis of a shape of this rank.
Value along(Value line, int axis, int rank);

// The positions of the `count` ones in a list of ones and zeros, whose type can count them.
Value positions_of_flags(Builder& builder, const Expr& flags, std::int64_t count);

// The checked components of the index tuples along the last axis of `indices`, for the axes of `data` from
// `first_axis` on. Each has the shape of the other axes of `indices`, and then `extra_axes` of size 1.
std::vector<Expr> index_tuples(Node& node, const Value& indices, const Shape& data, int first_axis, int extra_axes);

// The coordinates in `data` of each element of `indices`, which gives the one along `axis`.
std::vector<Expr> element_indices(Node& node, const Value& indices, const Shape& data, int axis);

// The position among `choices` of a string attribute's value. The first stands in where a version lacks it.
std::size_t option_of(Node& node, std::string_view attribute, std::initializer_list<std::string_view> choices);

}  // namespace opkiln
