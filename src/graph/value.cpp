#include "graph/value.hpp"

#include "core/error.hpp"

namespace opkiln {

Axes axes_from(int first, int end) {
  Axes axes;
  for (int axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

Value Value::broadcast_to(const Shape& target) const {
  require(broadcast_shapes(shape, target) == target, "shape {} does not broadcast to {}", shape, target);
  Value result{buffer, dtype, target, Shape(target.size()), offset};
  for (int axis = 0; axis < rank(); ++axis) {
    result.strides[target.size() - rank() + axis] = shape[axis] == 1 ? 0 : strides[axis];
  }
  return result;
}

Value Value::permuted(const Axes& order) const {
  Value result = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    result.shape[axis] = shape[order[axis]];
    result.strides[axis] = strides[order[axis]];
  }
  return result;
}

Value Value::unsqueezed(int axis) const {
  Value result = *this;
  result.shape.insert(result.shape.begin() + axis, 1);
  result.strides.insert(result.strides.begin() + axis, 0);
  return result;
}

Value Value::sliced(int axis, std::int64_t start, std::int64_t count, std::int64_t step) const {
  Value result = *this;
  result.shape[axis] = count;
  if (count > 0) result.offset += start * strides[axis];
  result.strides[axis] = count > 1 ? strides[axis] * step : 0;
  return result;
}

Value Value::reinterpreted(DType other) const {
  require(size_of(other) == size_of(dtype), "{} and {} differ in size", dtype, other);
  Value result = *this;
  result.dtype = other;
  return result;
}

std::optional<Value> Value::reshaped(const Shape& target) const {
  Value result{buffer, dtype, target, Shape(target.size()), offset};
  if (size() == 0) return result;
  // From the innermost axis out, each target axis takes its elements from a run that has one stride.
  int source = rank();
  std::int64_t run = 1;
  std::int64_t stride = 0;
  for (std::size_t axis = target.size(); axis-- > 0;) {
    while (run % target[axis] != 0) {
      if (shape[--source] == 1) continue;
      if (run == 1) stride = strides[source];
      if (strides[source] != run * stride) return std::nullopt;
      run *= shape[source];
    }
    result.strides[axis] = stride;
    run /= target[axis];
    stride *= target[axis];
  }
  return result;
}

}  // namespace opkiln
