// Twice the precision, as the sum of two floats: for arguments whose rounding a function would magnify.
#pragma once

#include "formula/float_bits.hpp"

namespace opkiln::formula {

// high + low, where low is far smaller. Everything here is for finite values that are not near underflow.
template <class V>
struct Pair {
  V high;
  V low;

  static Pair of(long double constant) {
    const auto rounded = static_cast<typename V::Lane>(constant);
    return {rounded, constant - rounded};
  }
};

// Exact if |a| >= |b| or a is 0.
template <class V>
Pair<V> ordered_sum(V a, V b) {
  const V sum = opaque(a + b);
  return {sum, opaque(b - opaque(sum - a))};
}

// x as two floats of half the digits each, so that the product of any two such is exact.
template <class V>
Pair<V> halves(V x) {
  const V high = from_bits(to_bits(x) & -(typename Layout<V>::Bits{1} << (Limits<V>::digits + 1) / 2));
  return {high, opaque(x - high)};
}

template <class V>
Pair<V> exact_product(V a, V b) {
  const V product = opaque(a * b);
  if constexpr (V::fuses) {
    return {product, fma(a, b, -product)};
  } else {
    // Dekker's method.
    const Pair<V> x = halves(a);
    const Pair<V> y = halves(b);
    const V leading = opaque(fma(x.high, y.high, -product));
    return {product, opaque(fma(x.low, y.low, fma(x.high, y.low, fma(x.low, y.high, leading))))};
  }
}

template <class V>
Pair<V> operator*(const Pair<V>& a, V b) {
  const Pair<V> product = exact_product(a.high, b);
  return {product.high, fma(a.low, b, product.low)};
}

template <class V>
Pair<V> operator*(const Pair<V>& a, const Pair<V>& b) {
  const Pair<V> product = a * b.high;
  return {product.high, fma(a.high, b.low, product.low)};
}

// target - a * b, where the two nearly cancel.
template <class V>
V residual(V target, V a, V b) {
  const Pair<V> product = exact_product(a, b);
  return opaque(target - product.high) - product.low;
}

// Below this magnitude, a residual's terms may be flushed.
inline constexpr double smallest_refined = 0x1p-90;

// a / b. A GPU's own is a few ULP off, even for 6 / 3, so it gets one step of Newton's method. That leaves it correctly
// rounded but for near ties.
template <class V>
V quotient(V a, V b) {
  if constexpr (V::rounds_correctly) {
    return a / b;
  } else {
    const V rough = opaque(a / b);
    const V refined = rough + residual(a, rough, b) / b;
    const Int<V> least = min(min(magnitude_bits(a), magnitude_bits(b)), magnitude_bits(rough));
    return select(least > Layout<V>::bits_of(smallest_refined) && is_ordinary(refined), refined, rough);
  }
}

// The square root, refined likewise.
template <class V>
V square_root(V x) {
  if constexpr (V::rounds_correctly) {
    return sqrt(x);
  } else {
    const V rough = opaque(sqrt(x));
    const V refined = fma(residual(x, rough, rough) / rough, 0.5, rough);
    return select(exceeds(x, smallest_refined) && is_ordinary(refined), refined, rough);
  }
}

}  // namespace opkiln::formula
