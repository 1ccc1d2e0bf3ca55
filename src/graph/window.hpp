// A window that slides over spatial axes.
#pragma once

#include "graph/expr.hpp"

namespace opkiln {

// Along each axis, tap t of output o is the input's element o * stride + t * dilation - pad, which may lie outside it.
struct Window {
  Shape input;
  Shape output;
  Shape kernel;
  Shape strides;
  Shape dilations;
  Shape pads;  // Before the input. A negative one skips elements.

  int rank() const { return static_cast<int>(input.size()); }
  std::int64_t taps() const { return element_count(kernel); }
  // Whether each output has one tap, at its own place.
  bool is_pointwise() const;
  // With axes of size 1 in front, up to this rank.
  Window with_rank(int rank) const;

  // Without the first and last taps that lie outside the input for every output. At least one is left.
  Window trimmed() const;

  // Where each tap lies along one axis of the input, over [output..., kernel...].
  Value tap_coordinate(int axis) const;
};

// Every tap of x, which is [leading..., input...], as [leading..., output..., kernel...]. Those that lie outside x
// are `outside`.
Expr taps_of(const Value& x, const Window& window, const Expr& outside);

}  // namespace opkiln
