// Circular functions and their inverses, for float32. scripts/fit_polynomial.py fits the polynomials.
#pragma once

#include <cmath>
#include <numbers>

#include "formula/pairs.hpp"

namespace opkiln::formula {

// |x| = quadrant * pi / 2 + remainder, modulo 2 pi, with |remainder| <= pi / 4. Only the two low bits of
// the quadrant count. Infinity leaves a remainder of NaN.
template <class V>
struct Angle {
  V remainder;
  Int<V> quadrant;

  explicit Angle(V x) {
    const V a = magnitude_of(x);
    const auto parts = patch(exceeds(a, 6400), reduce_small(a), [&] { return reduce_large(a); });
    remainder = parts[0];
    quadrant = to_bits(parts[1]);
  }

  // The sine of the angle that is some quarter turns further.
  V sine(int quarter_turns) const {
    const V square = remainder * remainder;
    const V sin = fma(remainder * square, polynomial(square, -0.16666655, 0.008332187, -0.00019517902), remainder);
    const V cos = polynomial(square, 1, -0.5, 0.041666646, -0.001388731, 2.4432327e-05);
    const Int<V> turned = quadrant + quarter_turns;
    return flip_sign(select((turned & 1) == 0, sin, cos), turned << 30);
  }

  V tangent() const {
    const V square = remainder * remainder;
    const V tan =
        fma(remainder * square,
            polynomial(square, 0.33333156, 0.13338844, 0.053407066, 0.024446344, 0.003092519, 0.009402291), remainder);
    return select((quadrant & 1) == 0, tan, quotient(V(-1), tan));
  }

 private:
  // Both reductions return the remainder, and a float whose low bits are the quadrant.

  // Cody and Waite's method. The quadrant and the first three parts of pi / 2 have at most 12 bits, so their products
  // are exact. So is `coarse`, which is a multiple of 2^-24.
  static std::array<V, 2> reduce_small(V a) {
    constexpr double shifter = 0x1.8p23;
    const V shifted = opaque(fma(a, 2 * std::numbers::inv_pi, shifter));
    const V n = opaque(shifted - shifter);
    const V coarse = opaque(fma(n, 0x1.2cp-18, opaque(fma(n, -0x1.922p+0, a))));
    return {fma(n, -0x1.68c234p-39, opaque(fma(n, -0x1.11p-26, coarse))), shifted};
  }

  // Payne and Hanek's method: the significand times the 96 bits of 2 / pi that matter at this exponent.
  static std::array<V, 2> reduce_large(V a) {
    using U = Unsigned<V>;
    static constexpr std::uint32_t two_over_pi[] = {0,          0xA2F9836E, 0x4E441529, 0xFC2757D1,
                                                    0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB};
    const U bits = as_unsigned(a);
    const U skipped = (bits >> 23) - 120;
    const auto word = [&](int k) {
      const auto either = [&](int first) {
        return select((skipped & 32) == 0, U(two_over_pi[first]), two_over_pi[first + 1]);
      };
      return select(skipped < 64, either(k), select(skipped < 128, either(k + 2), two_over_pi[k + 4]));
    };
    const U shift = skipped & 31;
    const auto window = [&](U upper, U lower) { return (upper << shift) | (lower >> 1 >> (31 - shift)); };
    const U second = word(1);
    const U third = word(2);
    const U middle = window(second, third);
    const U significand = (bits & Layout<V>::fraction) | Layout<V>::smallest_normal;
    const U carried = multiply_high(significand, window(third, word(3)));
    // Quarter turns, with 62 bits after the point.
    const U low = significand * middle + carried;
    const U high =
        significand * window(word(0), second) + multiply_high(significand, middle) + select(low < carried, U(1), 0);

    const Int<V> negative = to_bits(high << 2) >> 31;
    const Int<V> top = (to_bits(high) ^ negative) & 0x1FFFFFFF;
    const V leading = to_real(top & ~0xFFF);
    const V trailing = fma(to_real(to_bits((low ^ as_unsigned(negative)) >> 1)), 0x1p-31, to_real(top & 0xFFF));
    // The leading part has 17 bits and 101 / 64 has 7, so their product is exact.
    constexpr double unit = std::numbers::pi * 0x1p-31;
    constexpr double unit_high = 101 * 0x1p-36;
    const V size = fma(leading, unit_high, opaque(fma(leading, unit - unit_high, trailing * unit)));
    return {select(is_ordinary(a), flip_sign(size, negative), Limits<V>::quiet_NaN()),
            from_bits((to_bits(high >> 30) - negative) | Layout<V>::bits_of(1))};
  }
};

// multiple * pi / 2 + x, with the part of pi that a float lacks.
template <class V>
V add_quarter_turns(V multiple, V x) {
  const auto quarter = Pair<V>::of(std::numbers::pi / 2);
  return fma(multiple, quarter.high, opaque(fma(multiple, quarter.low, x)));
}

// asin |x| up to 1/2, and from there acos |x|, by the half-angle formula. NaN beyond 1.
template <class V>
V small_arc(V x) {
  const auto outer = exceeds(x, 0.5);
  const V a = magnitude_of(x);
  const V square = select(outer, fma(a, -0.5, 0.5), a * a);
  const V sine = select(outer, square_root(square), a);
  const V arc =
      fma(sine * square, polynomial(square, 0.16666754, 0.07495252, 0.04547604, 0.024152093, 0.042211797), sine);
  return select(exceeds(x, 1), Limits<V>::quiet_NaN(), select(outer, arc + arc, arc));
}

template <class V>
V asin(V x) {
  const V arc = small_arc(x);
  return copysign(select(exceeds(x, 0.5), add_quarter_turns(V(1), -arc), arc), x);
}

template <class V>
V acos(V x) {
  const auto outer = exceeds(x, 0.5);
  const V arc = copysign(small_arc(x), x);
  return add_quarter_turns(select(outer, select(x < 0, V(2), 0), 1), select(outer, arc, -arc));
}

template <class V>
V atan(V x) {
  const auto outer = exceeds(x, 1);
  const V t = select(outer, 1 / magnitude_of(x), magnitude_of(x));
  const V square = t * t;
  const V arc = fma(t * square,
                    polynomial(square, -0.33333153, 0.19993769, -0.14211024, 0.10665893, -0.075519934, 0.043209426,
                               -0.01636652, 0.0029203598),
                    t);
  return copysign(select(outer, add_quarter_turns(V(1), -arc), arc), x);
}

template <class Table>
void define_trigonometry(Table& table) {
  define_with_library<std::sin>(table, "sin", [](auto x) { return flip_sign(Angle(x).sine(0), to_bits(x)); });
  define_with_library<std::cos>(table, "cos", [](auto x) { return Angle(x).sine(1); });
  define_with_library<std::tan>(table, "tan", [](auto x) { return flip_sign(Angle(x).tangent(), to_bits(x)); });
  define_with_library<std::asin>(table, "asin", [](auto x) { return asin(x); });
  define_with_library<std::acos>(table, "acos", [](auto x) { return acos(x); });
  define_with_library<std::atan>(table, "atan", [](auto x) { return atan(x); });
}

}  // namespace opkiln::formula
