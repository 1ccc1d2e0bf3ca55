// How much two boxes overlap.
#pragma once

#include "formula/arithmetic.hpp"
#include "formula/logic.hpp"

namespace opkiln::formula {

template <class Table>
void define_boxes(Table& table) {
  constexpr Lanes<float> single;
  // The area that two boxes share, from the two ends of each along y and along x. It is not positive if they are apart.
  table.define("intersection", single,
               []<class V>(V top, V bottom, V left, V right, V other_top, V other_bottom, V other_left, V other_right) {
                 const V height = minimum(bottom, other_bottom) - maximum(top, other_top);
                 return maximum(height, V(0)) * opaque(minimum(right, other_right) - maximum(left, other_left));
               });
  // Whether that area over the area of their union is past the threshold.
  table.define("overlap_exceeds", single, []<class V>(V shared, V area, V other_area, V threshold) {
    return truth<V>(threshold < quotient(shared, opaque(area + other_area) - shared));
  });
}

}  // namespace opkiln::formula
