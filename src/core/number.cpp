#include "core/number.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace opkiln {
namespace {

static_assert(std::endian::native == std::endian::little);

// A binary floating-point format of 16 bits.
struct ShortFloat {
  int fraction_bits;

  int bias() const { return (1 << (14 - fraction_bits)) - 1; }
  std::uint64_t infinity() const { return 0x7FFF >> fraction_bits << fraction_bits; }

  double decode(std::uint64_t bits) const {
    const std::uint64_t magnitude = bits & 0x7FFF;
    const int exponent = std::max(static_cast<int>(magnitude >> fraction_bits), 1);
    const auto significand =
        static_cast<double>(magnitude - (static_cast<std::uint64_t>(exponent - 1) << fraction_bits));
    double value = std::ldexp(significand, exponent - bias() - fraction_bits);
    if (magnitude == infinity()) value = std::numeric_limits<double>::infinity();
    if (magnitude > infinity()) value = std::numeric_limits<double>::quiet_NaN();
    return (bits & 0x8000) != 0 ? -value : value;
  }

  std::uint64_t encode(double value) const {
    const std::uint64_t sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return sign | infinity() | (1U << (fraction_bits - 1));
    if (std::isinf(value)) return sign | infinity();
    const int exponent = value == 0 ? 1 - bias() : std::max(std::ilogb(value), 1 - bias());
    // A significand that rounds up to the next power of two carries into the exponent.
    const auto significand =
        static_cast<std::uint64_t>(std::rint(std::ldexp(std::abs(value), fraction_bits - exponent)));
    return sign |
           std::min((static_cast<std::uint64_t>(exponent + bias() - 1) << fraction_bits) + significand, infinity());
  }
};

ShortFloat short_float(DType dtype) { return {dtype == DType::float16 ? 10 : 7}; }

std::uint64_t saturate(double value, DType dtype) {
  const bool is_signed = is_signed_integer(dtype);
  const int value_bits = static_cast<int>(8 * size_of(dtype)) - (is_signed ? 1 : 0);
  const std::uint64_t largest = ~std::uint64_t{0} >> (64 - value_bits);
  const double limit = std::ldexp(1.0, value_bits);
  if (value >= limit) return largest;
  if (!is_signed) return value > 0 ? static_cast<std::uint64_t>(value) : 0;
  if (value <= -limit) return ~largest;
  return std::isnan(value) ? 0 : static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
}

Number from_bits(std::uint64_t bits, DType dtype) {
  if (dtype == DType::float32) return double{std::bit_cast<float>(static_cast<std::uint32_t>(bits))};
  if (dtype == DType::float64) return std::bit_cast<double>(bits);
  if (is_float(dtype)) return short_float(dtype).decode(bits);
  if (dtype == DType::boolean) return std::uint64_t{bits != 0};
  if (!is_signed_integer(dtype)) return bits;
  const std::size_t unused = 64 - 8 * size_of(dtype);
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

}  // namespace

double to_double(Number number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

std::uint64_t to_bits(Number number, DType dtype) {
  if (dtype == DType::float32) {
    return std::bit_cast<std::uint32_t>(std::visit([](auto value) { return static_cast<float>(value); }, number));
  }
  const double real = to_double(number);
  if (dtype == DType::float64) return std::bit_cast<std::uint64_t>(real);
  if (is_float(dtype)) return short_float(dtype).encode(real);
  if (dtype == DType::boolean) return real != 0 ? 1 : 0;
  const std::uint64_t bits = std::holds_alternative<double>(number)
                                 ? saturate(real, dtype)
                                 : std::visit([](auto value) { return static_cast<std::uint64_t>(value); }, number);
  return bits & (~std::uint64_t{0} >> (64 - 8 * size_of(dtype)));
}

Number convert(Number number, DType dtype) { return from_bits(to_bits(number, dtype), dtype); }

Number load_element(DType dtype, const void* data, std::int64_t index) {
  if (dtype == DType::float32) return double{static_cast<const float*>(data)[index]};
  const auto size = static_cast<std::int64_t>(size_of(dtype));
  std::uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(data) + index * size, size);
  return from_bits(bits, dtype);
}

void store_element(DType dtype, void* data, std::int64_t index, Number number) {
  const auto size = static_cast<std::int64_t>(size_of(dtype));
  const std::uint64_t bits = to_bits(number, dtype);
  std::memcpy(static_cast<char*>(data) + index * size, &bits, size);
}

}  // namespace opkiln
