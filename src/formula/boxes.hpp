// How much two boxes overlap.
#pragma once

#include "formula/arithmetic.hpp"
#include "formula/logic.hpp"

namespace opkiln::formula {

template <class Table>
void define_boxes(Table& table) {
  constexpr Lanes<float> single;
  // The length that two intervals have in common.
  table.define("shared_length", single, []<class V>(V low, V high, V other_low, V other_high) {
    return maximum(minimum(high, other_high) - maximum(low, other_low), V(0));
  });
  // Whether the area that two boxes share, over that of their union, is past the threshold.
  table.define("overlap_exceeds", single, []<class V>(V height, V width, V area, V other_area, V threshold) {
    const V shared = opaque(height * width);
    return truth<V>(threshold < quotient(shared, opaque(area + other_area) - shared));
  });
}

}  // namespace opkiln::formula
