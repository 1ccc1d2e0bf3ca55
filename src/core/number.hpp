// Single elements of any type, held exactly. Plain and slow: for the reference, files and reports, not for kernels.
#pragma once

#include <cstdint>
#include <variant>

#include "opkiln/dtype.hpp"

namespace opkiln {

// Floats are doubles, signed integers int64_t, and unsigned integers and bool uint64_t.
using Number = std::variant<double, std::int64_t, std::uint64_t>;

double to_double(Number number);

// The value that an element of `dtype` holds once given `number`. Floats round once, to nearest even. A float becomes
// an integer by truncating and saturating, with NaN as 0. Integers wrap. Bool is whether the number is not zero.
// A float with no infinity overflows to NaN, and one with no NaN either saturates.
Number convert(Number number, DType dtype);

Number load_element(DType dtype, const void* data, std::int64_t index);
// Stores convert(number, dtype).
void store_element(DType dtype, void* data, std::int64_t index, Number number);

// The stored form of convert(number, dtype), in the low bits.
std::uint64_t to_bits(Number number, DType dtype);
Number from_bits(std::uint64_t bits, DType dtype);

// Rounded to a double, for 64-bit integers.
double largest_finite(DType dtype);

// Between a compact type's own layout and a byte for each element, as NumPy has it. Both can work in place.
void pack_elements(DType dtype, const void* bytes, void* packed, std::int64_t count);
void unpack_elements(DType dtype, const void* packed, void* bytes, std::int64_t count);

}  // namespace opkiln
