// The elementwise steps of softmax, the norms, rotations, interpolation and ArgMax.
#pragma once

#include "formula/exponential.hpp"

namespace opkiln::formula {

// e^(x - top) for x up to top, with no rare path. The power of two is lifted so that it is normal wherever the result
// is not 0, and is exactly 0 for a masked x, far below: underflow is slow on some CPUs.
template <class V>
V exp_below(V x, V top) {
  constexpr int lift = Layout<V>::fraction_bits + 2;
  constexpr double lowest = -(Layout<V>::bias + lift) * std::numbers::ln2;
  const V gap = opaque(x - top);
  const ExpArgument<V, Layout<V>::bias + lift> argument(max(V(lowest), gap));
  const V result = opaque(argument.significand(1.0 / (std::int64_t{1} << lift))) * argument.power(lift);
  if constexpr (requires { requires V::max_keeps_second_nan; }) {
    return result;
  } else {
    return select(is_nan(gap), gap, result);
  }
}

// `index` where x is the extreme that a fold found, which is NaN if any element is. Elsewhere, more than any index.
template <class V>
V index_if_extreme(V x, V extreme, V index) {
  if constexpr (is_real<V>) {
    return select(x == extreme || is_nan(x), index, Limits<V>::max());
  } else {
    return select(x == extreme, index, Limits<V>::max());
  }
}

template <class Table>
void define_normalization(Table& table) {
  table.define("exp_below", floats, [](auto x, auto top) { return exp_below(x, top); });

  table.define("subtract_both", floats, [](auto x, auto a, auto b) { return opaque(x - a) - b; });
  table.define("sum_of_products", floats, [](auto a, auto b, auto c, auto d) { return fma(a, b, c * d); });

  // 1 / sqrt(deviation^2 + epsilon), without squaring where that could leave the range.
  table.define("inverse_deviation", floats, []<class V>(V deviation, V epsilon) {
    const auto alone = exceeds(deviation, is_single<V> ? 0x1p60 : 0x1p500) || is_zero(epsilon);
    return select(alone, 1 / deviation, rsqrt(fma(deviation, deviation, epsilon)));
  });

  table.define("index_if_extreme", numbers,
               [](auto x, auto extreme, auto index) { return index_if_extreme(x, extreme, index); });

  // sum + weight * x, where a weight of 0 adds nothing even to an infinity or NaN.
  table.define("add_weighted", floats,
               [](auto sum, auto weight, auto x) { return select(is_zero(weight), sum, fma(weight, x, sum)); });
}

}  // namespace opkiln::formula
