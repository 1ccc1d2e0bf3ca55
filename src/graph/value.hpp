#pragma once

#include <span>

#include "core/shape.hpp"

namespace opkiln {

using Axes = std::vector<int>;

// The axes from `first` up to, but not including, `end`.
Axes axes_from(int first, int end);

// Stands for a buffer in which each element is its own offset.
inline constexpr int counting_buffer = -2;

// A tensor of a graph under construction: a strided view of one of its buffers. Making another view costs nothing.
struct Value {
  int buffer = -1;
  DType dtype = DType::float32;
  Shape shape = {};
  Shape strides = {};  // In elements, one for each axis.
  std::int64_t offset = 0;
  // Only for a load that is displaced: the offsets that it may read.
  std::optional<Extent> bounds = {};

  bool operator==(const Value&) const = default;

  int rank() const { return static_cast<int>(shape.size()); }
  std::int64_t size() const { return element_count(shape); }

  Value broadcast_to(const Shape& target) const;
  // Axis i of the result is axis order[i] of this.
  Value permuted(const Axes& order) const;
  // With a new axis of size 1 at `axis`.
  Value unsqueezed(int axis) const;
  // With `count` elements along `axis`, from `start` on and `step` apart.
  Value sliced(int axis, std::int64_t start, std::int64_t count, std::int64_t step = 1) const;
  // The same bits as another type of the same size.
  Value reinterpreted(DType other) const;
  // The bytes of a dense value that starts its buffer, as uint8.
  Value bytes() const { return {buffer, DType::uint8, {static_cast<std::int64_t>(size_of(dtype, size()))}, {1}}; }
  // The same elements in another shape of the same size, if strides can express that.
  std::optional<Value> reshaped(const Shape& target) const;
};

using Values = std::vector<Value>;

}  // namespace opkiln
