// Powers.
#pragma once

#include <cmath>

#include "formula/exponential.hpp"
#include "formula/pairs.hpp"

namespace opkiln::formula {

// y ln(x 2^exponent) for positive normal float32 x, to about 30 bits. The low part is up to 2^-10 of the high one.
// The logarithm is 2 atanh(s), with s = excess / (2 + excess). Products of halves are exact, fused or not.
template <class V>
Pair<V> precise_log_times(V x, Int<V> exponent, V y) {
  const LogArgument<V> argument(x);
  const V n = to_real(exponent + argument.exponent);
  const V inverse = 1 / (2 + argument.excess);
  const V s = opaque(argument.excess * inverse);
  // What s misses is (excess - 2 s - s excess) / (2 + excess).
  const Pair<V> s_halves = halves(s);
  const Pair<V> excess = halves(argument.excess);
  const V nearly = opaque(fma(-s_halves.high, excess.high, opaque(fma(s, -2, argument.excess))));
  const V s_low = fma(-s_halves.low, argument.excess, fma(-s_halves.high, excess.low, nearly)) * inverse;
  const V square = s * s;
  const V cube = s * square;
  const V tail = fma(cube, 0.625, opaque(cube * polynomial(square, 0.041666657, 0.4000033, 0.28537458, 0.23580463)));
  const V head = halves(fma(n, ln2_high<V>, fma(s, 2, tail))).high;
  const V cancelled = opaque(fma(s, 2, opaque(fma(n, ln2_high<V>, -head))));
  const V rest = fma(n, ln2_low<V>, fma(s_low, fma(square, 2, 2), opaque(cancelled + tail)));
  const Pair<V> factor = halves(y);
  return {opaque(head * factor.high), fma(head, factor.low, rest * y)};
}

// e^z as a significand and an exponent. The error before its one last rounding is under half an ULP, so a power that a
// float can hold comes out exactly.
template <class V>
Split<V> precise_exp(const Pair<V>& z) {
  ExpArgument<V> argument(z.high + z.low);
  const V n = to_real(argument.exponent());
  const V high = opaque(fma(n, -ln2_high<V>, z.high));
  const V low = opaque(fma(n, -ln2_low<V>, z.low));
  argument.remainder = high + low;
  const Pair<V> sum = ordered_sum(V(1), high);
  return {sum.high + opaque(sum.low + low + argument.curvature()), argument.exponent()};
}

// |x|^y for any x and y.
template <class V>
V power_of_any_magnitude(V x, V y) {
  using L = Layout<V>;
  const Split<V> split = frexp(magnitude_of(x));
  const Pair<V> z = precise_log_times(split.significand, split.exponent, y);
  const Split<V> power = precise_exp(z);
  const auto grows = (to_bits(y) ^ (magnitude_bits(x) - L::bits_of(1))) >= 0;
  const V limit = select(is_nan(x) || is_nan(y), Limits<V>::quiet_NaN(), select(grows, V(Limits<V>::infinity()), 0));
  const V any =
      select(is_ordinary(x) && !exceeds(z.high + z.low, 110), ldexp(power.significand, power.exponent), limit);
  const auto is_one = is_zero(y) || to_bits(x) == L::bits_of(1) || (magnitude_bits(x) == L::bits_of(1) && !is_nan(y));
  return select(is_one, 1, any);
}

// As C's powf.
template <class V>
V any_power(V x, V y) {
  using L = Layout<V>;
  const Pair<V> z = precise_log_times(magnitude_of(x), Int<V>(0), y);
  const Split<V> power = precise_exp(z);
  const V usual = from_bits(to_bits(power.significand) + (power.exponent << L::fraction_bits));
  const auto abnormal = as_unsigned(magnitude_bits(x) - L::smallest_normal) >= L::infinity - L::smallest_normal;
  const V size =
      patch(abnormal || exceeds(z.high + z.low, exp_limit<V>), usual, [&] { return power_of_any_magnitude(x, y); });
  return branch(to_bits(x) < 0, size, [&] {
    const auto whole = to_bits(trunc(y)) == to_bits(y);
    const auto odd = whole && trunc(y * 0.5) != y * 0.5;
    return select(is_ordinary(x) && !whole, Limits<V>::quiet_NaN(), select(odd, copysign(size, x), size));
  });
}

// Squares and cubes, which most powers in models are, cost no more than products.
template <class V>
V power(V x, V y) {
  return branch(y != 2 && y != 3, x * x * select(y == 3, x, 1), [&] {
    if constexpr (is_single<V>) {
      return any_power(x, y);
    } else {
      return each_lane([](double base, double exponent) { return std::pow(base, exponent); }, x, y);
    }
  });
}

// Wraps. A negative exponent gives the truncated reciprocal, and 0 for a base of 0.
template <class V>
V integer_power(V x, V n) {
  return select(n < 0 && x != 1 && x != -1, 0, wrapping_power(x, select(n < 0, n & 1, n)));
}

template <class Table>
void define_powers(Table& table) {
  table.define("power", floats, [](auto x, auto y) { return power(x, y); });
  table.define("power", Lanes<std::int32_t, std::int64_t>(), [](auto x, auto n) { return integer_power(x, n); });
}

}  // namespace opkiln::formula
