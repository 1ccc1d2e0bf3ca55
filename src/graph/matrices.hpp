// Shapes and views of batches of matrices and images.
#pragma once

#include "graph/builder.hpp"

namespace opkiln {

// The epilogue of a reduction that needs none.
inline Expr as_it_is(const Expr& total) { return total; }

// Without the last axes, and without the first.
inline Shape leading(const Shape& shape, int dropped) { return {shape.begin(), shape.end() - dropped}; }
inline Shape trailing(const Shape& shape, int dropped) { return {shape.begin() + dropped, shape.end()}; }

inline Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline Shape joined(std::initializer_list<Shape> shapes) {
  Shape all;
  for (const Shape& shape : shapes) all = joined(std::move(all), shape);
  return all;
}

inline Value swapped(const Value& value, int axis, int other) {
  Axes order = axes_from(0, value.rank());
  std::swap(order[axis], order[other]);
  return value.permuted(order);
}

inline Value transposed(const Value& matrices) { return swapped(matrices, matrices.rank() - 2, matrices.rank() - 1); }

// What Builder::attention_weights takes the softmax of: scaled, adjusted, and -infinity past the diagonal.
Value attention_scores(Builder& builder, const Value& q, const Value& k, const Scoring& scoring);

}  // namespace opkiln
