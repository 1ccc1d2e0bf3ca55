// Activation functions.
#pragma once

#include "formula/exponential.hpp"

namespace opkiln::formula {

// Within 4 ULP, and relatively so in the negative tail, down through the subnormals.
template <class V>
V sigmoid(V x) {
  return patch(exceeds(x, exp_limit<V>), 1 / (1 + exp_in_range(-x)), [&] { return select(x > 0, 1, exp_anywhere(x)); });
}

template <class Table>
void define_activations(Table& table) {
  table.define("sigmoid", floats, [](auto x) { return sigmoid(x); });

  // NaN is neither below nor above, so it gives 0.
  table.define("shrink", floats, [](auto x, auto lambd, auto bias) {
    const auto below = x < -lambd;
    return select(below || x > lambd, x + select(below, bias, -bias), 0);
  });
}

}  // namespace opkiln::formula
