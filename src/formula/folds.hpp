// Folds: what a reduction accumulates.
//
// A fold has a State of one or more values, and one parameter `p`. Kernels make many states with start(), add()
// elements to them, merge() them in a tree of their own choosing, and finish() the last one.
#pragma once

#include "formula/exponential.hpp"

namespace opkiln::formula {

template <class V>
struct Sum {
  using State = std::array<V, 1>;
  static State start(V /*p*/) { return {0}; }
  static State add(State sum, V x, V /*p*/) { return {sum[0] + x}; }
  static State merge(State a, State b, V /*p*/) { return {a[0] + b[0]}; }
  static V finish(State sum, V /*p*/) { return sum[0]; }
};

template <class V>
struct SumOfMagnitudes : Sum<V> {
  using State = typename Sum<V>::State;
  static State add(State sum, V x, V /*p*/) { return {sum[0] + abs(x)}; }
};

template <class V>
struct SumOfSquares : Sum<V> {
  using State = typename Sum<V>::State;
  static State add(State sum, V x, V /*p*/) {
    if constexpr (is_real<V>) {
      return {fma(x, x, sum[0])};
    } else {
      return {x * x + sum[0]};
    }
  }
};

// A fold whose elements and states combine alike. `Combine` also has their identity.
template <class V, class Combine>
struct Monoid {
  using State = std::array<V, 1>;
  static State start(V /*p*/) { return {Combine::template identity<V>()}; }
  static State add(State state, V x, V /*p*/) { return {Combine::of(state[0], x)}; }
  static State merge(State a, State b, V p) { return add(a, b[0], p); }
  static V finish(State state, V /*p*/) { return state[0]; }
};

struct Times {
  template <class V>
  static V identity() {
    return 1;
  }
  template <class V>
  static V of(V a, V b) {
    return a * b;
  }
};

// The largest, where it does not matter whether a NaN wins.
struct Larger {
  template <class V>
  static V identity() {
    return is_real<V> ? -Limits<V>::infinity() : Limits<V>::lowest();
  }
  template <class V>
  static V of(V a, V b) {
    return max(a, b);
  }
};

struct Smaller {
  template <class V>
  static V identity() {
    return Limits<V>::max();
  }
  template <class V>
  static V of(V a, V b) {
    return min(a, b);
  }
};

// The largest or the smallest float, or NaN if there is one. The state holds the bits of an integer that orders as the
// floats do, which keeps subnormals and is quicker than testing two floats for NaN.
template <class V, bool Largest>
struct ExtremeFloat {
  using State = std::array<V, 1>;
  static constexpr auto magnitude = ~Layout<V>::sign;

  // Its own inverse.
  static Int<V> ordered(Int<V> bits) {
    return bits ^ ((bits >> static_cast<int>(8 * sizeof(magnitude) - 1)) & magnitude);
  }

  static State start(V /*p*/) { return {from_bits(ordered(Layout<V>::infinity | (Largest ? Layout<V>::sign : 0)))}; }
  static State add(State state, V x, V p) {
    return merge(state, {from_bits(select(is_nan(x), Largest ? magnitude : ~magnitude, ordered(to_bits(x))))}, p);
  }
  static State merge(State a, State b, V /*p*/) {
    return {from_bits(Largest ? max(to_bits(a[0]), to_bits(b[0])) : min(to_bits(a[0]), to_bits(b[0])))};
  }
  static V finish(State state, V /*p*/) { return from_bits(ordered(to_bits(state[0]))); }
};

template <class V>
using AnyMaximum = Monoid<V, Larger>;
template <class V>
using Product = Monoid<V, Times>;
template <class V>
using Maximum = std::conditional_t<is_real<V>, ExtremeFloat<V, true>, Monoid<V, Larger>>;
template <class V>
using Minimum = std::conditional_t<is_real<V>, ExtremeFloat<V, false>, Monoid<V, Smaller>>;

// log(sum of e^x), with the sum kept relative to the largest x.
template <class V>
struct LogSumExp {
  using State = std::array<V, 2>;  // The largest x, and the sum of e^(x - largest) over the others.

  static State start(V /*p*/) { return {-Limits<V>::infinity(), 0}; }
  static State add(State state, V x, V p) { return merge(state, {x, 0}, p); }

  static State merge(State a, State b, V /*p*/) {
    const auto a_leads = a[0] > b[0] || is_nan(a[0]);
    const V gap = abs(a[0] - b[0]);
    const V weight = select(exceeds(gap, exp_limit<V>), 0, exp_in_range(-min(gap, exp_limit<V>)));
    return {select(a_leads, a[0], b[0]), fma(select(a_leads, b[1], a[1]) + 1, weight, select(a_leads, a[1], b[1]))};
  }

  static V finish(State state, V /*p*/) {
    // log(1 + rest), corrected for what the sum rounded away.
    const V sum = opaque(state[1] + 1);
    const Split<V> parts = frexp(sum);
    const V log = fma(to_real(parts.exponent), std::numbers::ln2, log_of_ratio(parts.significand, V(1)));
    return state[0] + (log + (state[1] - opaque(sum - 1)) / sum);
  }
};

// The Euclidean norm in one pass, with no overflow or underflow, by Blue's method: the squares of very small and very
// large elements are rescaled and summed apart from the rest.
template <class V>
struct EuclideanNorm {
  using State = std::array<V, 3>;  // Small, medium and large.

  // Squares between the limits are normal, and 2^39 of them do not overflow. Rescaling brings the others there.
  static constexpr double limit = is_single<V> ? 0x1p44 : 0x1p480;
  static constexpr int rescale = is_single<V> ? 88 : 600;

  static State start(V /*p*/) { return {0, 0, 0}; }

  static State add(State sums, V x, V /*p*/) {
    const auto small = is_tiny(x, 1 / limit);
    const auto large = exceeds(x, limit);
    return patch(small || large, State{sums[0], fma(x, x, sums[1]), sums[2]}, [&] {
      const V scaled = ldexp(x, select(small, Int<V>(rescale), -rescale));
      const V square = scaled * scaled;
      return State{sums[0] + select(small, square, 0), sums[1], sums[2] + select(small, 0, square)};
    });
  }

  static State merge(State a, State b, V /*p*/) { return {a[0] + b[0], a[1] + b[1], a[2] + b[2]}; }

  static V finish(State sums, V /*p*/) {
    return patch((to_bits(sums[0]) | to_bits(sums[2])) != 0, sqrt(sums[1]), [&] {
      const auto large = !is_zero(sums[2]);
      const auto medium = !is_zero(sums[1]);
      const V leading = select(large, sums[2], select(medium, sums[1], sums[0]));
      const V trailing = select(large, sums[1], select(medium, sums[0], 0));
      const V root = sqrt(leading + ldexp(trailing, Int<V>(-2 * rescale)));
      return ldexp(root, select(large, rescale, select(medium, Int<V>(0), -rescale)));
    });
  }
};

// (sum of |x|^p)^(1/p) for any finite p but 0, with no overflow or underflow. The sum is kept relative to its leading
// term: the largest magnitude, or the smallest when p is negative.
template <class V>
struct PowerNorm {
  using State = std::array<V, 2>;  // The leading magnitude, and the sum of (|x| / leading)^p.

  static State start(V p) { return {select(to_bits(p) > 0, V(0), Limits<V>::infinity()), 0}; }

  static State add(State state, V x, V p) { return merge(state, {from_bits(magnitude_bits(x)), 1}, p); }

  static State merge(State a, State b, V p) {
    const Int<V> ahead = select(to_bits(p) > 0, to_bits(a[0]) - to_bits(b[0]), to_bits(b[0]) - to_bits(a[0]));
    const auto a_leads = is_nan(a[0]) || (!is_nan(b[0]) && ahead > 0);
    const V leading = select(a_leads, a[0], b[0]);
    const V other = select(a_leads, b[0], a[0]);
    const Split<V> top = frexp(leading);
    const Split<V> bottom = frexp(other);
    const V log_ratio = fma(to_real(bottom.exponent - top.exponent), std::numbers::ln2,
                            log_of_ratio(bottom.significand, top.significand));
    const V weight = exp_in_range(min(max(p * log_ratio, -exp_limit<V>), 0));
    const V counted = select(is_ordinary(leading) && is_ordinary(other), weight, 0);
    return {leading, fma(select(a_leads, b[1], a[1]), counted, select(a_leads, a[1], b[1]))};
  }

  static V finish(State state, V p) {
    // sum^(1/p) = 2^(whole + rest), where the large part, `whole`, joins the exponent without rounding.
    const Split<V> sum = frexp(state[1]);
    const V exponent = to_real(sum.exponent);
    const V fraction = log_of_ratio(sum.significand, V(1)) * std::numbers::log2e;
    const V whole = min(max(round((exponent + fraction) / p), -5000), 5000);
    const V rest = min(max((opaque(fma(-whole, p, exponent)) + fraction) / p, -1), 1);
    const Split<V> leading = frexp(state[0]);
    const V norm =
        ldexp(leading.significand * exp_in_range(rest * std::numbers::ln2), leading.exponent + to_int(whole));
    return select(is_ordinary(state[0]), norm, state[0]);
  }
};

template <class Table>
void define_folds(Table& table) {
  table.template define_fold<Sum>("sum", numbers);
  table.template define_fold<SumOfMagnitudes>("sum_of_magnitudes", numbers);
  table.template define_fold<SumOfSquares>("sum_of_squares", numbers);
  table.template define_fold<Product>("product", numbers);
  table.template define_fold<Maximum>("maximum", numbers);
  table.template define_fold<AnyMaximum>("any_maximum", floats);
  table.template define_fold<Minimum>("minimum", numbers);
  table.template define_fold<LogSumExp>("log_sum_exp", floats);
  table.template define_fold<EuclideanNorm>("euclidean_norm", floats);
  table.template define_fold<PowerNorm>("power_norm", floats);
}

}  // namespace opkiln::formula
