// Arithmetic and rounding.
#pragma once

#include "formula/pairs.hpp"

namespace opkiln::formula {

// The larger of the two, or NaN if either is.
template <class V>
V maximum(V a, V b) {
  if constexpr (is_real<V>) {
    return select(a > b || is_nan(a), a, b);
  } else {
    return max(a, b);
  }
}

template <class V>
V minimum(V a, V b) {
  if constexpr (is_real<V>) {
    return select(a < b || is_nan(a), a, b);
  } else {
    return min(a, b);
  }
}

template <class V>
V negate(V x) {
  if constexpr (is_real<V>) {
    return flip_sign(x, Layout<V>::sign);
  } else {
    return -x;
  }
}

template <class V>
V absolute(V x) {
  if constexpr (is_real<V>) {
    return magnitude_of(x);
  } else {
    return abs(x);
  }
}

// Integers truncate and wrap, and give 0 for a divisor of 0.
template <class V>
V divide(V a, V b) {
  if constexpr (is_real<V>) {
    return quotient(a, b);
  } else if constexpr (Limits<V>::is_signed) {
    const auto trivial = as_unsigned(b + 1) < 2;
    return select(trivial, -a & b, a / select(trivial, 1, b));
  } else {
    return select(b == 0, 0, a / max(b, 1));
  }
}

// With the sign of the dividend. Integers give 0 for a divisor of 0.
template <class V>
V truncated_remainder(V a, V b) {
  if constexpr (is_real<V>) {
    // Lavapipe turns a later test of these bits against 0 into a float comparison, which flushes.
    return opaque(fmod(a, b));
  } else {
    return select(b == 0, 0, a - b * divide(a, b));
  }
}

// With the sign of the divisor.
template <class V>
V remainder(V a, V b) {
  const V rest = truncated_remainder(a, b);
  if constexpr (is_real<V>) {
    return copysign(select(!is_zero(rest) && (to_bits(rest) ^ to_bits(b)) < 0, rest + b, rest), b);
  } else if constexpr (Limits<V>::is_signed) {
    return select(rest != 0 && (rest ^ b) < 0, rest + b, rest);
  } else {
    return rest;
  }
}

// -1, 0 or 1, and NaN for NaN.
template <class V>
V sign(V x) {
  if constexpr (is_real<V>) {
    return select(is_nan(x), x, select(is_zero(x), 0, copysign(V(1), x)));
  } else if constexpr (Limits<V>::is_signed) {
    return min(max(x, -1), 1);
  } else {
    return min(x, 1);
  }
}

// Right for a subnormal too, on a machine that takes it for zero.
template <class V>
V round_down(V x) {
  return copysign(floor(select(is_tiny(x, 0.5), copysign(V(0.5), x), x)), x);
}

// The mean is subtracted first: folding it into the bias would cancel when it is large.
template <class V>
V standardize(V x, V mean, V inverse_deviation, V scale, V bias) {
  return fma(opaque(x - mean) * inverse_deviation, scale, bias);
}

template <class Table>
void define_arithmetic(Table& table) {
  table.define("add", numbers, [](auto a, auto b) { return a + b; });
  table.define("subtract", numbers, [](auto a, auto b) { return a - b; });
  table.define("multiply", numbers, [](auto a, auto b) { return a * b; });
  table.define("divide", numbers, [](auto a, auto b) { return divide(a, b); });
  table.define("remainder", numbers, [](auto a, auto b) { return remainder(a, b); });
  table.define("truncated_remainder", numbers, [](auto a, auto b) { return truncated_remainder(a, b); });
  table.define("negate", numbers, [](auto x) { return negate(x); });
  table.define("abs", numbers, [](auto x) { return absolute(x); });
  table.define("sign", numbers, [](auto x) { return sign(x); });
  table.define("copysign", floats, [](auto magnitude, auto x) { return copysign(magnitude, x); });
  table.define("maximum", numbers, [](auto a, auto b) { return maximum(a, b); });
  table.define("minimum", numbers, [](auto a, auto b) { return minimum(a, b); });
  table.define("clip", numbers, [](auto x, auto low, auto high) { return minimum(maximum(x, low), high); });
  table.define("sqrt", floats, [](auto x) { return square_root(x); });
  table.define("rsqrt", floats, [](auto x) { return rsqrt(x); });
  table.define("floor", floats, [](auto x) { return round_down(x); });
  table.define("ceil", floats, [](auto x) { return negate(round_down(negate(x))); });
  table.define("round", floats, [](auto x) { return copysign(round(x), x); });
  table.define("standardize", floats, [](auto x, auto mean, auto inverse_deviation, auto scale, auto bias) {
    return standardize(x, mean, inverse_deviation, scale, bias);
  });
}

}  // namespace opkiln::formula
