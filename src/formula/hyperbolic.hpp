// Hyperbolic functions and their inverses. All but tanh are for float32.
#pragma once

#include <cmath>

#include "formula/exponential.hpp"
#include "formula/pairs.hpp"

namespace opkiln::formula {

template <class V>
V tanh(V x) {
  // From 20 on, the result rounds to 1 in either type.
  const V a = magnitude_up_to(x, 20);
  const V grown = expm1_in_range(a + a);
  return select(is_nan(x), x, copysign(grown / (grown + 2), x));
}

// e^|x| / 2, which stays finite a little further than e^|x| does.
template <class V>
V half_exp(V x) {
  const ExpArgument<V> argument(magnitude_up_to(x, 90));
  return select(is_nan(x), x, opaque(argument.significand() * 4) * argument.power(-3));
}

template <class V>
V cosh(V x) {
  const V half = half_exp(x);
  return half + 0.25 / half;
}

template <class V>
V sinh(V x) {
  const V half = half_exp(x);
  const V square = x * x;
  const V small = fma(x * square, polynomial(square, 0.16666663, 0.008333516, 0.00019815772, 2.8934405e-06), x);
  return copysign(select(exceeds(x, 1.5), half - 0.25 / half, small), x);
}

// From here on, asinh and acosh are both ln(2x), and x^2 is yet to overflow.
inline constexpr double plain_logarithm_from = 0x1p40;

template <class V>
V log_of_twice(V x) {
  LogArgument<V> argument(x);
  argument.exponent = argument.exponent + 1;
  return select(is_ordinary(x), argument.logarithm(), x);
}

template <class V>
V asinh(V x) {
  const V a = magnitude_of(x);
  const V usual = log1p_in_range(opaque(a + a * a / (1 + sqrt(fma(a, a, 1)))));
  return copysign(patch(exceeds(a, plain_logarithm_from), usual, [&] { return log_of_twice(a); }), x);
}

template <class V>
V acosh(V x) {
  const V excess = opaque(x - 1);
  const V usual = log1p_in_range(opaque(excess + square_root(fma(excess, excess, excess + excess))));
  const V inside = patch(exceeds(x, plain_logarithm_from), usual, [&] { return log_of_twice(x); });
  return select(to_bits(x) < Layout<V>::bits_of(1), Limits<V>::quiet_NaN(), inside);
}

template <class V>
V atanh(V x) {
  const V a = magnitude_of(x);
  const V inside = 0.5 * log1p_in_range(opaque(fma(a + a, a / (1 - a), a + a)));
  const V outside = select(exceeds(a, 1), V(Limits<V>::quiet_NaN()), Limits<V>::infinity());
  return copysign(select(to_bits(a) < Layout<V>::bits_of(1), inside, outside), x);
}

template <class Table>
void define_hyperbolics(Table& table) {
  table.define("tanh", floats, [](auto x) { return tanh(x); });
  define_with_library<std::sinh>(table, "sinh", [](auto x) { return sinh(x); });
  define_with_library<std::cosh>(table, "cosh", [](auto x) { return cosh(x); });
  define_with_library<std::asinh>(table, "asinh", [](auto x) { return asinh(x); });
  define_with_library<std::acosh>(table, "acosh", [](auto x) { return acosh(x); });
  define_with_library<std::atanh>(table, "atanh", [](auto x) { return atanh(x); });
}

}  // namespace opkiln::formula
