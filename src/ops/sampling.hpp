// Reading images between their elements.
#pragma once

#include "ops/indices.hpp"

namespace opkiln {

// An element along one axis that counts towards a sample.
struct Tap {
  Expr index;
  Expr weight;
};

// The two elements around a point of an axis, each with a weight of 0 if it lies outside.
std::vector<Tap> linear_taps(const Expr& point, std::int64_t size);

// Calls visit(weight, element) for each way to take one of the taps of every axis of x. An axis without taps keeps its
// index in `at`.
void for_each_corner(const Value& x, std::vector<Expr> at, const std::vector<std::vector<Tap>>& taps,
                     const std::function<void(const Expr&, const Expr&)>& visit);

// The weighted sum of those, to which a weight of 0 adds nothing even beside an infinity or NaN.
Expr interpolated(const Value& x, const std::vector<Expr>& at, const std::vector<std::vector<Tap>>& taps);

// The whole number that `rounding`, "floor" or "round", gives for a point, as an index, and how far past it the point
// is. Points far outside the axis stay outside, and their neighbours' indices do not overflow.
Tap split_point(const Expr& point, std::int64_t size, const std::string& rounding = "floor");

// The tap, moved into the axis, with a weight of 0 if it was outside.
Tap zero_padded(const Tap& tap, std::int64_t size);

}  // namespace opkiln
