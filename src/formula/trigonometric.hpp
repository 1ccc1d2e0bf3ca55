// Circular functions. scripts/fit_polynomial.py fits the polynomials.
#pragma once

#include <cmath>
#include <numbers>

#include "formula/float_bits.hpp"

namespace opkiln::formula {

// For float32: |x| = quadrant * pi / 2 + remainder, modulo 2 pi, with |remainder| <= pi / 4. Only the two low bits of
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

 private:
  // Both reductions return the remainder, and a float whose low bits are the quadrant.

  // Cody and Waite's method. The quadrant and the first three parts of pi / 2 have 12 bits, so their products are
  // exact.
  static std::array<V, 2> reduce_small(V a) {
    constexpr double shifter = 0x1.8p23;
    const V shifted = opaque(fma(a, 2 * std::numbers::inv_pi, shifter));
    const V n = opaque(shifted - shifter);
    const V coarse = opaque(fma(n, 0x1.2aep-18, opaque(fma(n, -0x1.922p+0, a))));
    return {fma(n, -0x1.184698p-44, opaque(fma(n, 0x1.deap-31, coarse))), shifted};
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

template <class V>
V cos(V x) {
  if constexpr (is_single<V>) {
    return Angle<V>(x).sine(1);
  } else {
    return each_lane([](double a) { return std::cos(a); }, x);
  }
}

template <class Table>
void define_trigonometry(Table& table) {
  table.define("cos", floats, [](auto x) { return cos(x); });
}

}  // namespace opkiln::formula
