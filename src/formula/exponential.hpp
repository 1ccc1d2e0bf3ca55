// Exponentials and logarithms. scripts/fit_polynomial.py fits the float32 polynomials.
#pragma once

#include <numbers>

#include "formula/float_bits.hpp"

namespace opkiln::formula {

// Up to this magnitude of x, both e^x and e^-x are normal numbers.
template <class V>
inline constexpr double exp_limit = is_single<V> ? 87 : 708;

// ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
template <class V>
inline constexpr double ln2_high = is_single<V> ? 0x1.62e4p-1 : 0x1.62e42fefp-1;
template <class V>
inline constexpr double ln2_low = is_single<V> ? 0x1.7f7d1cf79abcap-20 : 0x1.473de6af278edp-34;

constexpr double inverse_factorial(int n) { return n <= 1 ? 1 : inverse_factorial(n - 1) / n; }

// x = exponent * ln 2 + remainder, with |remainder| <= ln 2 / 2.
template <class V, int Offset = 0>
struct ExpArgument {
  V remainder;
  V shifted;  // The exponent plus `shifter`, which puts it, plus the offset, in the low bits.

  static constexpr double shifter = 1.5 * Layout<V>::smallest_normal + Offset;

  explicit ExpArgument(V x) : shifted(opaque(fma(x, std::numbers::log2e, shifter))) {
    const V n = shifted - shifter;
    remainder = fma(n, -ln2_low<V>, opaque(fma(n, -ln2_high<V>, x)));
  }

  // For x + low, where low is no more than a rounding error of x.
  ExpArgument(V x, V low) : ExpArgument(x) { remainder = remainder + low; }

  Int<V> exponent() const { return to_bits(shifted) - Layout<V>::bits_of(shifter); }

  // (e^remainder - 1) / remainder, times a power of two.
  V slope(double s = 1) const {
    if constexpr (is_single<V>) {
      return polynomial(remainder, s, 0.49999994 * s, 0.16666521 * s, 0.041668255 * s, 0.008368662 * s,
                        0.0013821452 * s);
    } else {
      return series<13, [](int k) { return inverse_factorial(k + 1); }>(remainder) * s;
    }
  }

  V significand(double scale = 1) const { return fma(slope(scale), remainder, scale); }

  // e^remainder - 1 - remainder, closely enough for e^remainder - 1 to be relatively right.
  V curvature() const {
    if constexpr (is_single<V>) {
      return remainder * remainder *
             polynomial(remainder, 0.49999997, 0.16666546, 0.041667435, 0.008366277, 0.0013870727);
    } else {
      return remainder * remainder * series<12, [](int k) { return inverse_factorial(k + 2); }>(remainder);
    }
  }

  // 2^(exponent + offset), which has to be a normal number.
  V power(int offset) const {
    return from_bits((to_bits(shifted) + (Layout<V>::bias + offset - Offset)) << Layout<V>::fraction_bits);
  }

  // e^x, which has to be a normal number.
  V value() const {
    return from_bits(to_bits(significand()) + ((to_bits(shifted) - Offset) << Layout<V>::fraction_bits));
  }
};

// e^x for |x| <= exp_limit. Within 1.5 ULP.
template <class V>
V exp_in_range(V x) {
  return ExpArgument<V>(x).value();
}

// e^x - 1 for |x| <= exp_limit.
template <class V>
V expm1_in_range(V x) {
  const ExpArgument<V> argument(x);
  const V power = argument.power(0);
  return fma(power, opaque(argument.remainder + argument.curvature()), opaque(power - 1));
}

// e^x for any x, into subnormals and infinity.
template <class V>
V exp_anywhere(V x) {
  const ExpArgument<V> argument(min(max(x, -2 * exp_limit<V>), 2 * exp_limit<V>));
  return select(is_nan(x), x, ldexp(argument.significand(), argument.exponent()));
}

// ln(a / b) for a ratio from 1/2 to 2, as 2 atanh((a - b) / (a + b)).
template <class V>
V log_of_ratio(V a, V b) {
  const V s = (a - b) / (a + b);
  return s * series<is_single<V> ? 7 : 17, [](int k) { return 2.0 / (2 * k + 1); }>(s * s);
}

// Within 1.5 ULP, down through the subnormals.
template <class V>
V exp(V x) {
  return patch(exceeds(x, exp_limit<V>), exp_in_range(x), [&] { return exp_anywhere(x); });
}

// A positive normal x as 2^exponent * (1 + excess), with 1 + excess from 1/sqrt(2) to sqrt(2).
template <class V>
struct LogArgument {
  Int<V> exponent;
  V excess;

  explicit LogArgument(V x)
      : exponent((to_bits(x) - Layout<V>::bits_of(std::numbers::sqrt2 / 2)) >> Layout<V>::fraction_bits),
        excess(opaque(from_bits(to_bits(x) - (exponent << Layout<V>::fraction_bits)) - 1)) {}

  // ln(1 + excess) - excess
  V curvature() const {
    if constexpr (is_single<V>) {
      return excess * excess *
             polynomial(excess, -0.4999999, 0.33333948, -0.2500178, 0.1996214, -0.16570202, 0.14917232, -0.14308698,
                        0.087374546);
    } else {
      const V s = excess / (2 + excess);
      return s * fma(s * s, series<10, [](int k) { return 2.0 / (2 * k + 3); }>(s * s), -excess);
    }
  }

  // ln(x) + small
  V logarithm(V small) const {
    const V n = to_real(exponent);
    return fma(n, ln2_high<V>, opaque(excess + opaque(fma(n, ln2_low<V>, small))));
  }
  V logarithm() const { return logarithm(curvature()); }
};

// Within 1.5 ULP.
template <class V>
V log(V x) {
  using L = Layout<V>;
  const auto rare = as_unsigned(to_bits(x) - L::smallest_normal) >= L::infinity - L::smallest_normal;
  return patch(rare, LogArgument<V>(x).logarithm(), [&] {
    // A subnormal's bits count units of the smallest subnormal.
    LogArgument<V> units(to_real(to_bits(x)));
    units.exponent = units.exponent - (L::bias + L::fraction_bits - 1);
    const V positive = select(is_ordinary(x), units.logarithm(), x);
    return select(is_zero(x), -Limits<V>::infinity(), select(to_bits(x) < 0, Limits<V>::quiet_NaN(), positive));
  });
}

// ln(1 + x) for -1 < x < 2^100. The sum only chooses the exponent, so its rounding does not count.
template <class V>
V log1p_in_range(V x) {
  LogArgument<V> argument(x + 1);
  const V scale = from_bits((Layout<V>::bias - argument.exponent) << Layout<V>::fraction_bits);
  argument.excess = opaque(fma(x, scale, opaque(scale - 1)));
  return argument.logarithm();
}

template <class Table>
void define_exponentials(Table& table) {
  table.define("exp", floats, [](auto x) { return exp(x); });
  table.define("log", floats, [](auto x) { return log(x); });
}

}  // namespace opkiln::formula
