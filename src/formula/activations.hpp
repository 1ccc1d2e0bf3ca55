// Activation functions.
#pragma once

#include "formula/arithmetic.hpp"
#include "formula/exponential.hpp"

namespace opkiln::formula {

// Within 4 ULP, and relatively so in the negative tail, down through the subnormals.
template <class V>
V sigmoid(V x) {
  return patch(exceeds(x, exp_limit<V>), 1 / (1 + exp_in_range(-x)), [&] { return select(x > 0, 1, exp_anywhere(x)); });
}

// x e^z for negative z, into the subnormals. It is 0 where e^z is past any finite x's reach.
template <class V>
V times_small_exp(V x, const Pair<V>& z) {
  const ExpArgument<V> argument(z.high, z.low);
  const V product = ldexp(x * opaque(argument.significand() * 0.5), argument.exponent() + 1);
  return select(is_nan(z.high), z.high, select(exceeds(z.high, 2.3 * exp_limit<V>), copysign(V(0), x), product));
}

// x sigmoid(z). The negative tail would magnify a rounding of z, hence the pair.
template <class V>
V gated(V x, const Pair<V>& z) {
  const V usual = x / (1 + ExpArgument<V>(-z.high, -z.low).value());
  return patch(exceeds(z.high, exp_limit<V>), usual, [&] { return select(z.high > 0, x, times_small_exp(x, z)); });
}

// x (1 + tanh(u)) / 2 = x sigmoid(2u), with u = sqrt(2 / pi) (x + 0.044715 x^3).
template <class V>
V gelu_tanh(V x) {
  constexpr long double cubic = 0.044715L;
  constexpr long double scale = 2 * std::numbers::sqrt2_v<long double> * std::numbers::inv_sqrtpi_v<long double>;
  const auto offset = Pair<V>::of(1 / cubic);
  const Pair<V> square = exact_product(x, x);
  Pair<V> sum = ordered_sum(max(square.high, offset.high), min(square.high, offset.high));
  sum.low = sum.low + (square.low + offset.low);
  return gated(x, sum * x * Pair<V>::of(scale * cubic));
}

// alpha (e^z - 1) for negative x, and otherwise x. z is x, or a multiple of it.
template <class V>
V exponential_unit(V x, V z, V alpha) {
  const V lowered = expm1_in_range(min(max(z, -exp_limit<V>), exp_limit<V>));
  return select(x < 0, alpha * lowered, x);
}

template <class V>
V softplus(V x) {
  return maximum(x, V(0)) + log1p_in_range(exp(-magnitude_of(x)));
}

// x tanh(softplus(x)), as x min(e^x, 1) less a share of it that is at most 2/5.
template <class V>
V mish(V x) {
  const V e = exp_in_range(min(x, 30));
  const V base = x * min(e, 1);
  const V share = select(x < 0, fma(e, e, e), 2) / fma(e, e + 2, 2);
  return patch(exceeds(x, exp_limit<V>), fma(-base, share, base),
               [&] { return select(x > 0, x, times_small_exp(x, {x, 0})); });
}

template <class Table>
void define_activations(Table& table) {
  table.define("swish", floats, [](auto x, auto alpha) { return gated(x, exact_product(x, alpha)); });
  table.define("gelu_tanh", floats, [](auto x) { return gelu_tanh(x); });
  table.define("softplus", floats, [](auto x) { return softplus(x); });
  table.define("mish", floats, [](auto x) { return mish(x); });
  table.define("elu", floats, [](auto x, auto alpha) { return exponential_unit(x, x, alpha); });
  table.define("selu", floats, [](auto x, auto alpha, auto gamma) { return gamma * exponential_unit(x, x, alpha); });
  table.define("celu", floats, []<class V>(V x, V alpha) {
    const V z = quotient(x, alpha);
    // A negative alpha makes the exponential grow.
    return patch(z > exp_limit<V> && x < 0, exponential_unit(x, z, alpha), [&] { return alpha * exp_anywhere(z); });
  });
  table.define("leaky_relu", numbers, [](auto x, auto slope) { return select(x < 0, x * slope, x); });
  table.define("softsign", floats, []<class V>(V x) {
    const V a = minimum(magnitude_of(x), V(0x1p60));
    return copysign(a / (1 + a), x);
  });
  table.define("hard_sigmoid", floats,
               []<class V>(V x, V alpha, V beta) { return minimum(maximum(fma(x, alpha, beta), V(0)), V(1)); });
  table.define("hard_swish", floats, []<class V>(V x) {
    const V clipped = maximum(x, V(-3));
    return clipped * opaque(min(clipped + 3, 6) * (1.0 / 6));
  });
  table.define("sigmoid", floats, [](auto x) { return sigmoid(x); });

  // NaN is neither below nor above, so it gives 0.
  table.define("shrink", floats, [](auto x, auto lambd, auto bias) {
    const auto below = x < -lambd;
    return select(below || x > lambd, x + select(below, bias, -bias), 0);
  });
}

}  // namespace opkiln::formula
