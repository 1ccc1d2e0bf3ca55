// Making and comparing tensors in tests.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "core/number.hpp"
#include "opkiln/opkiln.hpp"

namespace opkiln::testing {

using Random = std::mt19937_64;

Tensor generate(DType dtype, const Shape& shape, const std::function<Number(std::int64_t)>& element);
Tensor tensor_of(DType dtype, const Shape& shape, const std::vector<double>& elements);
Tensor uniform(DType dtype, const Shape& shape, double low, double high, Random& random);
// Every bit pattern is as likely as any other: floats of all magnitudes, with subnormals, infinities and NaN.
Tensor random_bits(DType dtype, const Shape& shape, Random& random);

// A copy that starts `elements` past a cache line, with guard bytes on both sides.
struct Guarded {
  Guarded(const Tensor& source, int elements);
  bool guards_intact() const;

  Tensor storage;
  Tensor tensor;
};

// A copy that starts or ends at a page that cannot be read.
Tensor fenced(const Tensor& source, bool at_end);

double element(const Tensor& tensor, std::int64_t index);

// Floats may differ by `ulps` units in the last place of the expected value, plus `absolute`. Integers are exact. NaN
// matches NaN.
::testing::AssertionResult is_close(const Tensor& got, const Tensor& expected, double ulps, double absolute = 0);
::testing::AssertionResult has_same_bits(const Tensor& got, const Tensor& expected);

// The Error that `body` raises, as "invalid: message" and the like, or "no error".
std::string error_of(const std::function<void()>& body);

}  // namespace opkiln::testing
