// The error function, and Gelu, which is built on it. For float32.
#pragma once

#include <cmath>

#include "formula/arithmetic.hpp"
#include "formula/exponential.hpp"

namespace opkiln::formula {

template <class V>
V erf(V x) {
  const V small =
      fma(x, polynomial(x * x, 0.12837912, -0.37612322, 0.112801455, -0.026710276, 0.004916276, -0.00056259235), x);
  // The eighth root of erfc is smooth enough for a short polynomial. From 4 on, the result rounds to 1.
  const V root = polynomial(magnitude_up_to(x, 4) - 1, 0.7935802, -0.26177943, -0.040445082, 0.018635565, 0.0028249356,
                            -0.001576346, 0.0001525541);
  const V fourth = (root * root) * (root * root);
  return select(abs(x) >= 1, copysign(fma(-fourth, fourth, 1), x), small);
}

// Phi(-a) e^(a^2 / 2) for a from 0 to 15, as a rational function.
template <class V>
V scaled_tail(V a) {
  return polynomial(a, 0.5, 0.4385551, 0.1834009, 0.040681235, 0.004121077) /
         polynomial(a, 1, 1.6749951, 1.2032503, 0.46990114, 0.10197898, 0.010329893);
}

// max(x, 0) - |x| Phi(-|x|), which does not cancel in the negative tail as 1 + erf does. Within 8 ULP.
template <class V>
V gelu(V x) {
  // From 15 on, the second term underflows.
  const V a = magnitude_up_to(x, 15);
  const Pair<V> exponent = exact_product(a, a * -0.5);
  const ExpArgument<V> density(exponent.high, exponent.low);
  // Scaled up, so that only the last step can underflow.
  const V scaled = opaque(a * density.power(64)) * scaled_tail(a);
  const V tail = fma(scaled, opaque(density.remainder + density.curvature()), scaled);
  return fma(opaque(tail), -0x1p-64, maximum(x, V(0)));
}

// The same for a float16 value, whose square is exact, and whose result has no use for a tail past 8.
template <class V>
V gelu_of_float16(V x) {
  const V a = magnitude_up_to(x, 8);
  return fma(-a * scaled_tail(a), exp_in_range(a * (a * -0.5)), select(to_bits(x) < 0 && !is_nan(x), 0, x));
}

// Each `lost` undoes the rounding of an argument, which the tail would magnify.
inline double gelu_by_library(double x) {
  if (std::abs(x) > 40) return x < 0 ? 0 : x;
  if (x < -37) {
    // erfc is subnormal before the result is, so this is its asymptotic series.
    const double square = x * x;
    const double lost = std::fma(x, x, -square);
    double series = 1;
    for (int odd = 13; odd > 0; odd -= 2) series = 1 - odd * series / square;
    return series * (lost / 2 - 1) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2) * std::exp(-square / 2);
  }
  constexpr double high = std::numbers::sqrt2 / 2;
  constexpr double low = -0x1.bdd3413b26456p-55;
  const double z = x * high;
  const double lost = std::fma(x, high, -z) + x * low;
  return x * (std::erfc(-z) / 2 + lost * std::numbers::inv_sqrtpi * std::exp(-z * z));
}

template <class Table>
void define_gaussians(Table& table) {
  define_with_library<std::erf>(table, "erf", [](auto x) { return erf(x); });
  define_with_library<gelu_by_library>(table, "gelu", [](auto x) { return gelu(x); });
  table.define("gelu_of_float16", Lanes<float>(), [](auto x) { return gelu_of_float16(x); });
}

}  // namespace opkiln::formula
