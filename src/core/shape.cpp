#include "core/shape.hpp"

#include "core/error.hpp"

namespace opkiln {

std::int64_t element_count(std::span<const std::int64_t> shape) {
  if (shape.size() > max_rank) unsupported("rank {} is past the limit of {}", shape.size(), max_rank);
  // Zeros are set aside, so that no product of some of the dimensions overflows either.
  std::int64_t product = 1;
  bool empty = false;
  for (const std::int64_t dimension : shape) {
    require(dimension >= 0, "shape {} has a negative dimension", shape);
    empty |= dimension == 0;
    if (dimension > 0 && (__builtin_mul_overflow(product, dimension, &product) || product > max_elements)) {
      unsupported("shape {} is past the limit of 2^48 elements", shape);
    }
  }
  return empty ? 0 : product;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

bool is_dense(const Shape& shape, const Shape& strides) {
  std::int64_t expected = 1;
  bool dense = true;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    dense &= shape[axis] == 1 || strides[axis] == expected;
    expected *= shape[axis];
  }
  return dense || expected == 0;
}

TensorType normalized(TensorType type) {
  size_of(type.dtype);
  element_count(type.shape);
  if (type.strides.empty()) return type;
  require(type.strides.size() == type.shape.size(), "shape {} and strides {} differ in rank", type.shape, type.strides);
  for (std::size_t axis = 0; axis < type.shape.size(); ++axis) {
    if (type.shape[axis] <= 1) type.strides[axis] = 0;
    const std::int64_t limit = max_elements / std::max<std::int64_t>(type.shape[axis], 1);
    require(type.strides[axis] >= -limit && type.strides[axis] <= limit, "strides {} span more than 2^48 elements",
            type.strides);
  }
  if (is_dense(type.shape, type.strides)) type.strides.clear();
  require(type.strides.empty() || !is_packed(type.dtype), "a tensor of packed {} cannot have strides", type.dtype);
  return type;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto merged = result.end() - std::ssize(shorter);
  for (const std::int64_t dimension : shorter) {
    require(*merged == dimension || *merged == 1 || dimension == 1, "shapes {} and {} do not broadcast", a, b);
    if (dimension != 1) *merged = dimension;
    ++merged;
  }
  return result;
}

std::string to_string(const TensorType& type) {
  const std::string text = fmt::format("{}{}", type.dtype, type.shape);
  return type.strides.empty() ? text : fmt::format("{} with strides {}", text, type.strides);
}

std::int64_t offset_at(const Shape& shape, const Shape& strides, std::int64_t position) {
  if (shape.empty()) return 0;
  std::int64_t offset = 0;
  for (std::size_t axis = shape.size() - 1; axis > 0; --axis) {
    offset += position % shape[axis] * strides[axis];
    position /= shape[axis];
  }
  return offset + position * strides[0];
}

std::int64_t period_of(const Shape& shape, const Shape& strides) {
  std::size_t first = 0;
  while (first < shape.size() && strides[first] == 0) ++first;
  return element_count(std::span(shape).subspan(first));
}

Extent extent_of(const Shape& shape, const Shape& strides, std::int64_t first, std::int64_t last) {
  const Shape weights = dense_strides(shape);
  Extent extent;
  bool whole = false;  // Once the two positions part on an axis, every later axis may be covered in full.
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t from = whole ? 0 : first / weights[axis] % shape[axis];
    const std::int64_t to = whole ? shape[axis] - 1 : last / weights[axis] % shape[axis];
    whole |= from != to;
    extent.low += std::min(from * strides[axis], to * strides[axis]);
    extent.high += std::max(from * strides[axis], to * strides[axis]);
  }
  // Dense positions are their own offsets, which is tighter than the bound above.
  return is_dense(shape, strides) ? Extent{first, last} : extent;
}

}  // namespace opkiln
