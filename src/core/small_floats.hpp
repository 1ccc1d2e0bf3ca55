// The float formats of 8 and 4 bits that have a sign, which is all but float8e8m0.
#pragma once

#include <array>

#include "opkiln/dtype.hpp"

namespace opkiln {

struct SmallFloat {
  DType dtype;
  int fraction_bits;
  int bias;
  int sign;      // The sign bit.
  int largest;   // The code of the largest finite value. Any above it is NaN, unless it is infinity.
  int overflow;  // What a larger value becomes when it does not saturate.
  int nan;       // What NaN becomes.

  constexpr bool has_infinity() const { return overflow != nan && overflow != largest; }
  // Whether the code of -0 stands for NaN.
  constexpr bool has_unsigned_zero() const { return nan == sign; }
};

inline constexpr std::array small_floats = {
    SmallFloat{DType::float8_e4m3fn, 3, 7, 0x80, 0x7E, 0x7F, 0x7F},
    SmallFloat{DType::float8_e4m3fnuz, 3, 8, 0x80, 0x7F, 0x80, 0x80},
    SmallFloat{DType::float8_e5m2, 2, 15, 0x80, 0x7B, 0x7C, 0x7E},
    SmallFloat{DType::float8_e5m2fnuz, 2, 16, 0x80, 0x7F, 0x80, 0x80},
    SmallFloat{DType::float4_e2m1fn, 1, 1, 0x8, 0x7, 0x7, 0},
};

constexpr const SmallFloat* find_small_float(DType dtype) {
  for (const SmallFloat& format : small_floats) {
    if (format.dtype == dtype) return &format;
  }
  return nullptr;
}

}  // namespace opkiln
