// Powers.
#pragma once

#include <cmath>

#include "formula/exponential.hpp"
#include "formula/pairs.hpp"

namespace opkiln::formula {

// ln |x| for ordinary float32 x, to about 30 bits, as 2 atanh(s) with s = excess / (2 + excess).
template <class V>
Pair<V> precise_log(V x) {
  const Split<V> split = frexp(magnitude_of(x));
  const LogArgument<V> argument(split.significand);
  const V n = to_real(split.exponent + argument.exponent);
  const Pair<V> below = ordered_sum(V(2), argument.excess);
  const V inverse = 1 / below.high;
  const V s = opaque(argument.excess * inverse);
  const V s_low = fma(-s, below.low, residual(argument.excess, s, below.high)) * inverse;
  const V square = s * s;
  const V cube = s * square;
  const V tail = fma(cube, 0.625, opaque(cube * polynomial(square, 0.041666657, 0.4000033, 0.28537458, 0.23580463)));
  const Pair<V> leading = ordered_sum(opaque(n * ln2_high<V>), opaque(s + s));
  const Pair<V> sum = ordered_sum(leading.high, opaque(tail));
  return {sum.high, fma(n, ln2_low<V>, fma(s_low, fma(square, 2, 2), leading.low + sum.low))};
}

// e^z as a significand and an exponent. The error before its one last rounding is under half an ULP, so a power that a
// float can hold comes out exactly.
template <class V>
Split<V> precise_exp(const Pair<V>& z) {
  ExpArgument<V> argument(z.high);
  const V n = to_real(argument.exponent());
  const V high = opaque(fma(n, -ln2_high<V>, z.high));
  const V low = opaque(fma(n, -ln2_low<V>, z.low));
  argument.remainder = high + low;
  const Pair<V> sum = ordered_sum(V(1), high);
  return {sum.high + opaque(sum.low + low + argument.curvature()), argument.exponent()};
}

// As C's powf.
template <class V>
V any_power(V x, V y) {
  using L = Layout<V>;
  const Pair<V> z = precise_log(x) * y;
  const Split<V> power = precise_exp(z);
  const V usual = from_bits(to_bits(power.significand) + (power.exponent << L::fraction_bits));
  const V size = patch(!is_ordinary(x) || exceeds(z.high, exp_limit<V>), usual, [&] {
    const auto grows = (to_bits(y) ^ (magnitude_bits(x) - L::bits_of(1))) >= 0;
    const V limit = select(is_nan(x) || is_nan(y), Limits<V>::quiet_NaN(), select(grows, V(Limits<V>::infinity()), 0));
    const V any = select(is_ordinary(x) && !exceeds(z.high, 110), ldexp(power.significand, power.exponent), limit);
    const auto is_one = is_zero(y) || to_bits(x) == L::bits_of(1) || (magnitude_bits(x) == L::bits_of(1) && !is_nan(y));
    return select(is_one, 1, any);
  });
  const auto whole = to_bits(trunc(y)) == to_bits(y);
  const auto odd = whole && trunc(y * 0.5) != y * 0.5;
  return select(to_bits(x) < 0 && is_ordinary(x) && !whole, Limits<V>::quiet_NaN(),
                select(odd, copysign(size, x), size));
}

// Squares and cubes, which most powers in models are, cost no more than products.
template <class V>
V power(V x, V y) {
  return patch(y != 2 && y != 3, x * x * select(y == 3, x, 1), [&] {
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
