// The elementwise steps of softmax, the norms, rotations and ArgMax.
#pragma once

#include "formula/exponential.hpp"

namespace opkiln::formula {

// e^(x - top) for x up to top. A masked x, far below, stays off the slow path.
template <class V>
V exp_below(V x, V top) {
  const V gap = opaque(x - top);
  const auto vanishes = gap < (is_single<V> ? -104 : -746);
  return patch(exceeds(gap, exp_limit<V>) && !vanishes, select(vanishes, 0, exp_in_range(gap)),
               [&] { return exp_anywhere(gap); });
}

template <class Table>
void define_normalization(Table& table) {
  table.define("exp_below", floats, [](auto x, auto top) { return exp_below(x, top); });

  table.define("sum_of_products", floats, [](auto a, auto b, auto c, auto d) { return fma(a, b, c * d); });

  // 1 / sqrt(deviation^2 + epsilon), without squaring where that could leave the range.
  table.define("inverse_deviation", floats, []<class V>(V deviation, V epsilon) {
    const auto alone = exceeds(deviation, is_single<V> ? 0x1p60 : 0x1p500) || is_zero(epsilon);
    return select(alone, 1 / deviation, rsqrt(fma(deviation, deviation, epsilon)));
  });

  // `index` where x is the extreme that a fold found, which is NaN if any element is. Elsewhere, more than any index.
  table.define("index_if_extreme", numbers, []<class V>(V x, V extreme, V index) {
    if constexpr (is_real<V>) {
      return select(x == extreme || is_nan(x), index, Limits<V>::max());
    } else {
      return select(x == extreme, index, Limits<V>::max());
    }
  });
}

}  // namespace opkiln::formula
