// float16 and bfloat16 to and from float32, for machines without exact instructions for it. The short form is held in
// the low 16 bits of an integer. Narrowing rounds to nearest even.
#pragma once

#include "formula/float_bits.hpp"

namespace opkiln::formula {

template <class I>
Real<I> decode_float16(I bits) {
  const I magnitude = bits & 0x7FFF;
  const I normal = (magnitude << 13) + select(magnitude >= 0x7C00, I(224 << 23), 112 << 23);
  const I subnormal = to_bits(to_real(magnitude) * 0x1p-24);
  return from_bits(select(magnitude < 0x400, subnormal, normal) | ((bits & 0x8000) << 16));
}

template <class V>
Int<V> encode_float16(V x) {
  const Int<V> magnitude = magnitude_bits(x);
  const Int<V> normal = min(shift_right_rounding(magnitude - (112 << 23), Int<V>(13)), 0x7C00);
  // Floats from 0.5 to 1 are spaced as float16's subnormals are, so this sum does the rounding.
  const Int<V> subnormal = to_bits(from_bits(magnitude) + 0.5) - Layout<V>::bits_of(0.5);
  const Int<V> finite = select(magnitude < Layout<V>::bits_of(0x1p-14), subnormal, normal);
  return select(is_nan(x), 0x7E00, finite) | ((to_bits(x) >> 16) & 0x8000);
}

template <class I>
Real<I> decode_bfloat16(I bits) {
  return from_bits(bits << 16);
}

template <class V>
Int<V> encode_bfloat16(V x) {
  const Int<V> bits = to_bits(x);
  return select(is_nan(x), (bits >> 16) | 0x40, shift_right_rounding(bits, Int<V>(16))) & 0xFFFF;
}

}  // namespace opkiln::formula
