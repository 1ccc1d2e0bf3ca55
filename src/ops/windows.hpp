// The attributes that describe a sliding window.
#pragma once

#include "ops/products.hpp"

namespace opkiln {

// The sizes of the first input's axes after the batch and the channels, of which it must have one.
Shape spatial_shape(const Node& node);

// A list with `count` values from `least` on, each `fallback` if the attribute is absent.
Shape sizes_of(Node& node, std::string_view attribute, std::size_t count, std::int64_t least, std::int64_t fallback);

// A window, and the padding after the input, which its last taps need not reach and may pass.
struct PaddedWindow : Window {
  Shape end_pads;
};

// The window over an input of this spatial shape. Without a `kernel`, kernel_shape gives it.
PaddedWindow window_of(Node& node, const Shape& input, const std::optional<Shape>& kernel = {});

// The window whose output has this spatial shape, for operators that run one backwards. Its input is their result.
Window window_onto(Node& node, const Shape& output, const std::optional<Shape>& kernel = {});

// [batch, channels, ...] as [batch, groups, channels of a group, ...], for any axis in the place of the channels.
Value in_groups(Builder& builder, const Value& x, int axis, std::int64_t groups);

// The input `index`, which has one value for each of `channels`, as a view along axis 1 of this rank.
Value per_channel(const Node& node, std::size_t index, std::int64_t channels, int rank);

// Sums of [batch, channels, ...], plus the input `index` if it is given.
Expr biased(const Node& node, const Expr& sums, std::size_t index);

// The attribute `group`, checked against the first input and the filters [filters, channels of a group, kernel...].
std::int64_t groups_of(Node& node, std::size_t filters);

}  // namespace opkiln
