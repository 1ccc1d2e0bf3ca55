// The generators of a case's tensors. Each fills a dense host tensor in row-major order. Computed values are float64,
// rounded once to nearest even, and saturate in an integer type.
#pragma once

#include <cstdint>
#include <optional>

#include "opkiln/tensor.hpp"

namespace opkiln::check {

// Repeats a pattern of the same element type, which may be empty only if the tensor is.
void fill_cycle(const Tensor& tensor, const Tensor& pattern);

void fill_linspace(const Tensor& tensor, double start, double end);

struct Waves {
  double sin_step = 0;
  std::optional<double> cos_step;
  double scale = 1;
  double offset = 0;
};
void fill_waves(const Tensor& tensor, const Waves& waves);

// Scrambled values inside most operators' domains: multiples of 1/256 in (0, 1], integers from 1 to 7, or booleans.
void fill_arbitrary(const Tensor& tensor, std::uint64_t seed);

}  // namespace opkiln::check
