// Arithmetic, comparison and selection.
#pragma once

#include "formula/float_bits.hpp"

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

template <class Table>
void define_arithmetic(Table& table) {
  table.define("add", numbers, [](auto a, auto b) { return a + b; });
  table.define("subtract", numbers, [](auto a, auto b) { return a - b; });
  table.define("multiply", numbers, [](auto a, auto b) { return a * b; });
  table.define("divide", floats, [](auto a, auto b) { return a / b; });
  table.define("abs", floats, [](auto x) { return from_bits(magnitude_bits(x)); });
  table.define("sqrt", floats, [](auto x) { return sqrt(x); });
  table.define("rsqrt", floats, [](auto x) { return rsqrt(x); });
  table.define("clip", integers, [](auto x, auto low, auto high) { return minimum(maximum(x, low), high); });
  table.define("if_less", integers, [](auto a, auto b, auto yes, auto no) { return select(a < b, yes, no); });

  // The mean is subtracted first: folding it into the bias would cancel when it is large.
  table.define("standardize", floats, [](auto x, auto mean, auto inverse_deviation, auto scale, auto bias) {
    return fma(opaque(x - mean) * inverse_deviation, scale, bias);
  });
}

}  // namespace opkiln::formula
