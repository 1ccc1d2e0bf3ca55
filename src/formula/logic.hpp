// Comparison, selection and operations on bits. A truth value is 1 or 0 in the lane's own type.
#pragma once

#include "formula/float_bits.hpp"

namespace opkiln::formula {

template <class V>
V truth(typename V::Mask holds) {
  return select(holds, V(1), 0);
}

template <class V>
V where(V condition, V yes, V no) {
  if constexpr (is_real<V>) {
    return select(is_zero(condition), no, yes);
  } else {
    return select(condition == 0, no, yes);
  }
}

// A count that is negative, or not less than the width, shifts every bit out.
template <class V>
V shift_left(V x, V count) {
  constexpr int last = 8 * sizeof(typename V::Lane) - 1;
  return select((count & ~last) == 0, x << (count & last), 0);
}

template <class V>
V shift_right(V x, V count) {
  constexpr int last = 8 * sizeof(typename V::Lane) - 1;
  return select((count & ~last) == 0, x >> (count & last), x >> last >> 1);
}

template <class Table>
void define_logic(Table& table) {
  table.define("equal", numbers, []<class V>(V a, V b) { return truth<V>(a == b); });
  table.define("less", numbers, []<class V>(V a, V b) { return truth<V>(a < b); });
  table.define("less_equal", numbers, []<class V>(V a, V b) { return truth<V>(a <= b); });
  table.define("is_nan", floats, []<class V>(V x) { return truth<V>(is_nan(x)); });
  table.define("is_infinite", floats, []<class V>(V x, V negative, V positive) {
    return select(magnitude_bits(x) == Layout<V>::infinity, select(to_bits(x) < 0, negative, positive), 0);
  });
  table.define("where", numbers, [](auto condition, auto yes, auto no) { return where(condition, yes, no); });
  table.define("if_less", numbers, [](auto a, auto b, auto yes, auto no) { return select(a < b, yes, no); });
  table.define("bit_and", integers, [](auto a, auto b) { return a & b; });
  table.define("bit_or", integers, [](auto a, auto b) { return a | b; });
  table.define("bit_xor", integers, [](auto a, auto b) { return a ^ b; });
  table.define("shift_left", integers, [](auto x, auto count) { return shift_left(x, count); });
  table.define("shift_right", integers, [](auto x, auto count) { return shift_right(x, count); });
}

}  // namespace opkiln::formula
