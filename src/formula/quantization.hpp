// Quantisation, and the floats of 8 and 4 bits. An element's code, its bits as a number, travels in a float lane.
#pragma once

#include "core/small_floats.hpp"
#include "formula/pairs.hpp"

namespace opkiln::formula {

// Converting the result to an integer type saturates it.
template <class V>
V quantize(V x, V scale, V zero) {
  return round(quotient(x, scale)) + zero;
}

// From one scale to another, whose ratio is `factor`.
template <class V>
V requantize(V x, V factor, V zero) {
  return round(x * factor) + zero;
}

template <class V>
V dequantize(V x, V scale, V zero) {
  return opaque(x - zero) * scale;
}

template <SmallFloat Format, class V>
V decode_small_float(V code) {
  using L = Layout<V>;
  const Int<V> bits = to_int(code);
  const Int<V> magnitude = bits & (Format.sign - 1);
  const V normal = from_bits((magnitude + ((L::bias - Format.bias) << Format.fraction_bits))
                             << (L::fraction_bits - Format.fraction_bits));
  const V subnormal = to_real(magnitude) * (2.0 / (1 << (Format.bias + Format.fraction_bits)));
  V value = select(magnitude < (1 << Format.fraction_bits), subnormal, normal);
  value = select(Format.has_unsigned_zero() ? bits == Format.nan : magnitude > Format.largest, Limits<V>::quiet_NaN(),
                 value);
  if (Format.has_infinity()) value = select(magnitude == Format.overflow, Limits<V>::infinity(), value);
  return flip_sign(value, -(bits & Format.sign));
}

// Rounds to nearest even. A value out of range saturates if its magnitude is at most `limit`.
template <SmallFloat Format, class V>
V encode_small_float(V x, V limit) {
  using L = Layout<V>;
  constexpr double smallest_normal = 2.0 / (1 << Format.bias);
  const Int<V> rebiased = min(magnitude_bits(x), L::infinity) - (L::smallest_normal * (L::bias - Format.bias));
  const Int<V> normal = shift_right_rounding(rebiased, Int<V>(L::fraction_bits - Format.fraction_bits));
  const Int<V> subnormal = to_int(round(magnitude_up_to(x, 1) * ((1 << Format.fraction_bits) / smallest_normal)));
  const Int<V> rounded = select(exceeds(x, smallest_normal), normal, subnormal);
  const Int<V> too_large = select(magnitude_bits(x) <= to_bits(limit), Int<V>(Format.largest), Format.overflow);
  const Int<V> magnitude = select(is_nan(x), Format.nan, select(rounded > Format.largest, too_large, rounded));
  const Int<V> with_sign = magnitude | select(to_bits(x) < 0, Int<V>(Format.sign), 0);
  return to_real(Format.has_unsigned_zero() ? select(magnitude == 0, 0, with_sign) : with_sign);
}

// float8e8m0 is an exponent alone: 2^(code - 127), and NaN for 255.
template <class V>
V decode_exponent(V code) {
  const Int<V> bits = to_int(code);
  return select(bits == 255, Limits<V>::quiet_NaN(), from_bits(max(bits << 23, 1 << 22)));
}

// Ignores the sign. An inexact significand rounds up if it is at least `threshold`.
template <class V>
V encode_exponent(V x, V threshold, V saturate) {
  const auto [significand, exponent] = frexp(magnitude_of(x));
  const Int<V> rounded = exponent + select(significand > 1 && significand >= threshold, Int<V>(128), 127);
  const Int<V> code = select(is_zero(x), -1, rounded);
  const Int<V> inside = min(max(code, 0), 254);
  return to_real(select(is_nan(x) || (inside != code && saturate == 0), 255, inside));
}

template <DType Type, class Table>
void define_small_float(Table& table, std::string_view decode, std::string_view encode) {
  table.define(decode, Lanes<float>(), [](auto code) { return decode_small_float<*find_small_float(Type)>(code); });
  table.define(encode, floats,
               [](auto x, auto limit) { return encode_small_float<*find_small_float(Type)>(x, limit); });
}

template <class Table>
void define_quantization(Table& table) {
  constexpr Lanes<float> single;
  table.define("quantize", single, [](auto x, auto scale, auto zero) { return quantize(x, scale, zero); });
  table.define("quantize_to_float", single,
               [](auto x, auto scale, auto zero) { return opaque(quotient(x, scale)) + zero; });
  table.define("requantize", single, [](auto x, auto factor, auto zero) { return requantize(x, factor, zero); });
  table.define("dequantize", single, [](auto x, auto scale, auto zero) { return dequantize(x, scale, zero); });

  define_small_float<DType::float8_e4m3fn>(table, "decode_float8_e4m3fn", "encode_float8_e4m3fn");
  define_small_float<DType::float8_e4m3fnuz>(table, "decode_float8_e4m3fnuz", "encode_float8_e4m3fnuz");
  define_small_float<DType::float8_e5m2>(table, "decode_float8_e5m2", "encode_float8_e5m2");
  define_small_float<DType::float8_e5m2fnuz>(table, "decode_float8_e5m2fnuz", "encode_float8_e5m2fnuz");
  define_small_float<DType::float4_e2m1fn>(table, "decode_float4_e2m1fn", "encode_float4_e2m1fn");
  table.define("decode_float8_e8m0fnu", single, [](auto code) { return decode_exponent(code); });
  table.define("encode_float8_e8m0fnu", floats,
               [](auto x, auto threshold, auto saturate) { return encode_exponent(x, threshold, saturate); });
}

}  // namespace opkiln::formula
