// Arithmetic on shapes and strides.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>

#include "opkiln/tensor.hpp"

namespace opkiln {

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t multiple) { return ceil_div(a, multiple) * multiple; }

// The product of the dimensions. Throws for a negative one, or past max_rank or max_elements.
std::int64_t element_count(std::span<const std::int64_t> shape);

Shape dense_strides(const Shape& shape);

// Whether the strides visit consecutive elements in row-major order.
bool is_dense(const Shape& shape, const Shape& strides);

// The type checked against the limits, with its strides dropped if they are dense.
TensorType normalized(TensorType type);

// NumPy's broadcasting. Throws if the shapes do not agree.
Shape broadcast_shapes(const Shape& a, const Shape& b);

// "float32[2, 3]"
std::string to_string(const TensorType& type);

// The offset of the element at a row-major position.
std::int64_t offset_at(const Shape& shape, const Shape& strides, std::int64_t position);

// After how many row-major positions the offsets repeat, because the outer strides are 0.
std::int64_t period_of(const Shape& shape, const Shape& strides);

// Offsets from `low` to `high`, both included.
struct Extent {
  std::int64_t low = 0;
  std::int64_t high = 0;

  bool operator==(const Extent&) const = default;
};

// Bounds the offsets of the row-major positions from `first` to `last`, both included.
Extent extent_of(const Shape& shape, const Shape& strides, std::int64_t first, std::int64_t last);

}  // namespace opkiln
