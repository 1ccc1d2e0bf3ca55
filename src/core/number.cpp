#include "core/number.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/small_floats.hpp"

namespace opkiln {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

const SmallFloat& format_of(DType dtype) {
  static constexpr SmallFloat float16{DType::float16, 10, 15, 0x8000, 0x7BFF, 0x7C00, 0x7E00};
  static constexpr SmallFloat bfloat16{DType::bfloat16, 7, 127, 0x8000, 0x7F7F, 0x7F80, 0x7FC0};
  return dtype == DType::float16 ? float16 : dtype == DType::bfloat16 ? bfloat16 : *find_small_float(dtype);
}

double decode(const SmallFloat& format, int bits) {
  const int magnitude = bits & (format.sign - 1);
  const int exponent = std::max(magnitude >> format.fraction_bits, 1);
  const double significand = magnitude - ((exponent - 1) << format.fraction_bits);
  double value = std::ldexp(significand, exponent - format.bias - format.fraction_bits);
  if (magnitude > format.largest || (format.has_unsigned_zero() && bits == format.nan)) value = not_a_number;
  if (format.has_infinity() && magnitude == format.overflow) value = std::numeric_limits<double>::infinity();
  return (bits & format.sign) != 0 ? -value : value;
}

int encode(const SmallFloat& format, double value) {
  const int sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return sign | format.nan;
  if (std::isinf(value)) return sign | format.overflow;
  const int exponent = value == 0 ? 1 - format.bias : std::max(std::ilogb(value), 1 - format.bias);
  // A significand that rounds up to the next power of two carries into the exponent.
  const int significand = static_cast<int>(std::rint(std::ldexp(std::abs(value), format.fraction_bits - exponent)));
  const int magnitude = ((exponent + format.bias - 1) << format.fraction_bits) + significand;
  if (magnitude == 0 && format.has_unsigned_zero()) return 0;
  return sign | (magnitude > format.largest ? format.overflow : magnitude);
}

// float8e8m0, to nearest with ties upwards.
int encode_exponent(double value) {
  if (!std::isfinite(value) || value <= 0) return 255;
  const int code = std::ilogb(value) + (std::ldexp(value, -std::ilogb(value)) >= 1.5 ? 128 : 127);
  return code >= 0 ? std::min(code, 255) : 255;
}

std::uint64_t mask_of(DType dtype) { return ~std::uint64_t{0} >> (64 - bits_of(dtype)); }

std::uint64_t saturate(double value, DType dtype) {
  const bool is_signed = is_signed_integer(dtype);
  const int value_bits = bits_of(dtype) - (is_signed ? 1 : 0);
  const std::uint64_t largest = ~std::uint64_t{0} >> (64 - value_bits);
  const double limit = std::ldexp(1.0, value_bits);
  if (value >= limit) return largest;
  if (!is_signed) return value > 0 ? static_cast<std::uint64_t>(value) : 0;
  if (value <= -limit) return ~largest;
  return std::isnan(value) ? 0 : static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
}

}  // namespace

double to_double(Number number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

Number from_bits(std::uint64_t bits, DType dtype) {
  if (dtype == DType::float32) return double{std::bit_cast<float>(static_cast<std::uint32_t>(bits))};
  if (dtype == DType::float64) return std::bit_cast<double>(bits);
  if (dtype == DType::float8_e8m0fnu) return bits == 255 ? not_a_number : std::ldexp(1.0, static_cast<int>(bits) - 127);
  if (is_float(dtype)) return decode(format_of(dtype), static_cast<int>(bits));
  if (dtype == DType::boolean) return std::uint64_t{bits != 0};
  if (!is_signed_integer(dtype)) return bits;
  const int unused = 64 - bits_of(dtype);
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

std::uint64_t to_bits(Number number, DType dtype) {
  if (dtype == DType::float32) {
    return std::bit_cast<std::uint32_t>(std::visit([](auto value) { return static_cast<float>(value); }, number));
  }
  const double real = to_double(number);
  if (dtype == DType::float64) return std::bit_cast<std::uint64_t>(real);
  if (dtype == DType::float8_e8m0fnu) return encode_exponent(real);
  if (is_float(dtype)) return encode(format_of(dtype), real);
  if (dtype == DType::boolean) return real != 0 ? 1 : 0;
  const std::uint64_t bits = std::holds_alternative<double>(number)
                                 ? saturate(real, dtype)
                                 : std::visit([](auto value) { return static_cast<std::uint64_t>(value); }, number);
  return bits & mask_of(dtype);
}

Number convert(Number number, DType dtype) { return from_bits(to_bits(number, dtype), dtype); }

Number load_element(DType dtype, const void* data, std::int64_t index) {
  if (dtype == DType::float32) return double{static_cast<const float*>(data)[index]};
  const std::int64_t first_bit = index * bits_of(dtype);
  std::uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(data) + (first_bit >> 3), size_of(dtype));
  return from_bits((bits >> (first_bit & 7)) & mask_of(dtype), dtype);
}

void store_element(DType dtype, void* data, std::int64_t index, Number number) {
  const std::int64_t first_bit = index * bits_of(dtype);
  auto* const place = static_cast<std::uint8_t*>(data) + (first_bit >> 3);
  std::uint64_t bits = to_bits(number, dtype) << (first_bit & 7);
  if (is_packed(dtype)) bits |= *place & ~(mask_of(dtype) << (first_bit & 7));
  std::memcpy(place, &bits, size_of(dtype));
}

double largest_finite(DType dtype) {
  if (!is_float(dtype)) return to_double(convert(std::numeric_limits<double>::infinity(), dtype));
  if (const SmallFloat* format = find_small_float(dtype)) return decode(*format, format->largest);
  return to_double(from_bits(to_bits(std::numeric_limits<double>::infinity(), dtype) - 1, dtype));
}

void pack_elements(DType dtype, const void* bytes, void* packed, std::int64_t count) {
  const int bits = bits_of(dtype);
  for (std::int64_t first = 0; first < count; first += 8 / bits) {
    std::uint64_t byte = 0;
    for (int k = 0; k < std::min<std::int64_t>(8 / bits, count - first); ++k) {
      byte |= (static_cast<const std::uint8_t*>(bytes)[first + k] & ((1U << bits) - 1)) << (k * bits);
    }
    static_cast<std::uint8_t*>(packed)[first * bits / 8] = static_cast<std::uint8_t>(byte);
  }
}

void unpack_elements(DType dtype, const void* packed, void* bytes, std::int64_t count) {
  const int bits = bits_of(dtype);
  for (std::int64_t i = count; i-- > 0;) {
    const std::uint8_t byte = static_cast<const std::uint8_t*>(packed)[i * bits / 8];
    static_cast<std::uint8_t*>(bytes)[i] = (byte >> (i * bits % 8)) & ((1U << bits) - 1);
  }
}

}  // namespace opkiln
