// Floats taken apart with integer operations, which no GPU flushes or optimises under a promise of finite values.
#pragma once

#include "formula/vocabulary.hpp"

namespace opkiln::formula {

// The layout of V's float type.
template <class V>
struct Layout {
  using Bits = typename Int<V>::Lane;
  static constexpr int fraction_bits = Limits<V>::digits - 1;
  static constexpr int bias = Limits<V>::max_exponent - 1;
  static constexpr Bits sign = std::numeric_limits<Bits>::min();
  static constexpr Bits smallest_normal = Bits{1} << fraction_bits;
  static constexpr Bits fraction = smallest_normal - 1;
  static constexpr Bits infinity = ~sign & ~fraction;

  static constexpr Bits bits_of(double value) { return std::bit_cast<Bits>(static_cast<typename V::Lane>(value)); }
};

// The bits of |x|, which order as |x| does, with NaN above infinity.
template <class V>
Int<V> magnitude_bits(V x) {
  return to_bits(x) & ~Layout<V>::sign;
}

// Whether |x| > limit or x is NaN.
template <class V>
typename V::Mask exceeds(V x, double limit) {
  return magnitude_bits(x) > Layout<V>::bits_of(limit);
}

template <class V>
typename V::Mask is_nan(V x) {
  return magnitude_bits(x) > Layout<V>::infinity;
}

template <class V>
typename V::Mask is_zero(V x) {
  return magnitude_bits(x) == 0;
}

// Whether 0 < |x| < limit.
template <class V>
typename V::Mask is_tiny(V x, double limit) {
  return as_unsigned(magnitude_bits(x) - 1) < Layout<V>::bits_of(limit) - 1;
}

// Whether x is finite and not zero.
template <class V>
typename V::Mask is_ordinary(V x) {
  return is_tiny(x, Limits<V>::infinity());
}

template <class V>
V copysign(V magnitude, V sign) {
  return from_bits(magnitude_bits(magnitude) | (to_bits(sign) & Layout<V>::sign));
}

// x, negated where the top bit of `sign` is set.
template <class V>
V flip_sign(V x, Int<V> sign) {
  return from_bits(to_bits(x) ^ (sign & Layout<V>::sign));
}

template <class V>
V magnitude_of(V x) {
  return from_bits(magnitude_bits(x));
}

// The smaller of |x| and the limit, which is also what NaN gives.
template <class V>
V magnitude_up_to(V x, double limit) {
  return from_bits(min(magnitude_bits(x), Layout<V>::bits_of(limit)));
}

// x = significand * 2^exponent
template <class V>
struct Split {
  V significand;
  Int<V> exponent;
};

// For ordinary x, subnormals included, 1 <= |significand| < 2. Zero, infinity and NaN are their own significand.
template <class V>
Split<V> frexp(V x) {
  using L = Layout<V>;
  const Int<V> magnitude = magnitude_bits(x);
  const auto subnormal = magnitude < L::smallest_normal;
  // A subnormal's bits count units of the smallest subnormal, so converting them normalises it.
  const Int<V> normal = select(subnormal, to_bits(to_real(magnitude)), magnitude);
  const Int<V> bias = select(subnormal, Int<V>(2 * L::bias + L::fraction_bits - 1), L::bias);
  const V significand = from_bits((normal & L::fraction) | L::bits_of(1) | (to_bits(x) & L::sign));
  return {select(is_ordinary(x), significand, x), (normal >> L::fraction_bits) - bias};
}

// bits / 2^shift, to nearest even. The shift is at least 1.
template <class I>
I shift_right_rounding(I bits, I shift) {
  return (bits + ((I(1) << (shift - 1)) - 1) + ((bits >> shift) & 1)) >> shift;
}

// x * 2^n, rounded correctly into subnormals and infinity.
template <class V>
V ldexp(V x, Int<V> n) {
  using L = Layout<V>;
  const auto [significand, exponent] = frexp(x);
  const Int<V> biased = min(exponent + n + L::bias, 2 * L::bias + 1);
  const Int<V> fraction = to_bits(significand) & L::fraction;
  const Int<V> normal = min((biased << L::fraction_bits) | select(biased > 2 * L::bias, 0, fraction), L::infinity);
  const Int<V> shift = min(max(1 - biased, 1), L::fraction_bits + 2);
  const Int<V> magnitude = select(biased > 0, normal, shift_right_rounding(fraction | L::smallest_normal, shift));
  return select(is_ordinary(x), from_bits(magnitude | (to_bits(x) & L::sign)), x);
}

}  // namespace opkiln::formula
