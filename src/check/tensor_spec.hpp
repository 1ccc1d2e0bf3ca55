// Tensors as a case file describes them.
#pragma once

#include <cstdint>
#include <functional>

#include "check/case.hpp"
#include "check/field.hpp"

namespace opkiln::check {

// A description that has been checked. Its elements, which may be many, are not yet made.
struct TensorSpec {
  TensorType type;
  std::function<void(const Tensor&)> fill;  // Empty when there is no `data`.
  bool exact = false;                       // Whether the collection's own runner would make the same elements.

  // The elements of `data`, or else fill_arbitrary's.
  Tensor make(std::uint64_t seed = 0) const;
};

// {dtype, shape, data}. Other keys are the caller's.
TensorSpec read_tensor_spec(const Field& field, Warnings& warnings);

// {dtype, shape, values}, as an attribute is written.
Tensor read_tensor_literal(const Field& field, Warnings& warnings);

// A list of numbers as a tensor of rank 1. Refuses a number that an integer type cannot hold.
Tensor read_vector(const Field& field, DType dtype);

}  // namespace opkiln::check
