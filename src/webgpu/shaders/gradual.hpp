// Float32 arithmetic with gradual underflow, for GPUs that flush subnormals to zero. Each operation uses the hardware's
// own unless a subnormal could be involved, and then works on rescaled values.
#pragma once

#include "formula/float_bits.hpp"

namespace opkiln::formula {

template <class Table>
void define_gradual_arithmetic(Table& table) {
  constexpr Lanes<float> single;

  table.define("gradual_negate", single, []<class V>(V x) { return from_bits(to_bits(x) ^ Layout<V>::sign); });

  // A subnormal can show in a sum only if both terms are small.
  table.define("gradual_add", single, []<class V>(V a, V b) {
    return patch(is_tiny(from_bits(to_bits(a) | to_bits(b)), 0x1p-95), a + b,
                 [&] { return ldexp(ldexp(a, Int<V>(64)) + ldexp(b, Int<V>(64)), Int<V>(-64)); });
  });

  // Flushing makes a product zero or, against an infinity, NaN.
  table.define("gradual_multiply", single, []<class V>(V a, V b) {
    const V product = opaque(a * b);
    return patch(!is_ordinary(product) && !is_zero(a) && !is_zero(b), product, [&] {
      const Split<V> x = frexp(a);
      const Split<V> y = frexp(b);
      return ldexp(x.significand * y.significand, x.exponent + y.exponent);
    });
  });

  table.define("gradual_divide", single, []<class V>(V a, V b) {
    const Split<V> x = frexp(a);
    const Split<V> y = frexp(b);
    return ldexp(x.significand / y.significand, x.exponent - y.exponent);
  });

  table.define("gradual_sqrt", single, []<class V>(V x) {
    return patch(is_tiny(x, 0x1p-126), sqrt(x), [&] { return sqrt(ldexp(x, Int<V>(64))) * 0x1p-32; });
  });

  table.define("gradual_rsqrt", single, []<class V>(V x) {
    return patch(is_tiny(x, 0x1p-126), rsqrt(x), [&] { return rsqrt(ldexp(x, Int<V>(64))) * 0x1p32; });
  });
}

}  // namespace opkiln::formula
