#include "ops/compact.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/small_floats.hpp"

namespace opkiln {
namespace {

// The start of a value's buffer as a dense tensor of any type.
Value viewed(const Value& value, DType dtype, const Shape& shape) {
  return {value.buffer, dtype, shape, dense_strides(shape)};
}

// The codes in one byte of a packed type, a byte each, make one element of this type.
DType spread_type(DType dtype) { return bits_of(dtype) == 4 ? DType::uint16 : DType::uint32; }

// Unites copies of x that are shifted by each distance between a code's packed and spread places.
Expr smeared(Expr x, const std::string& shift, int bits) {
  for (int codes = 1; codes * bits < 8; codes *= 2)
    x = formula_of("bit_or", {x, formula_of(shift, {x, codes * (8 - bits)})});
  return x;
}

double rounding_threshold(const std::string& mode) {
  require(mode == "up" || mode == "nearest" || mode == "down", "round_mode is {:?}, but must be up, down or nearest",
          mode);
  return mode == "up" ? 1 : mode == "nearest" ? 1.5 : 2;
}

}  // namespace

void check_compact_support(std::string_view op, DType dtype) {
  constexpr std::array able = {"BitCast", "Cast",  "CastLike",       "Constant", "DequantizeLinear",
                               "IsInf",   "IsNaN", "QuantizeLinear", "Shape",    "Size"};
  if (is_compact(dtype) && std::ranges::count(able, op) == 0)
    unsupported("{} is unsupported here: cast it first", dtype);
}

Value codes_of(Builder& builder, const Value& value) {
  if (!is_packed(value.dtype)) return is_compact(value.dtype) ? value.reinterpreted(DType::uint8) : value;
  const int bits = bits_of(value.dtype);
  const Expr spread =
      formula_of("bit_and", {smeared(value.bytes(), "shift_left", bits), 0x01010101 * ((1 << bits) - 1)});
  return viewed(builder.map(spread.to(spread_type(value.dtype))), DType::uint8, value.shape);
}

Expr decoded(const Expr& codes, DType dtype) {
  if (!is_compact(dtype)) return codes;
  if (is_float(dtype)) return formula_of(fmt::format("decode_{}", dtype), {codes.to(DType::float32)});
  if (!is_signed_integer(dtype)) return codes;
  const int sign = 1 << (bits_of(dtype) - 1);
  return formula_of("bit_xor", {codes.to(DType::int32), sign}) - sign;
}

Expr encoded(Node& node, const Expr& numbers, DType dtype) {
  const bool saturate = node.flag("saturate");
  const double threshold = rounding_threshold(node.find<std::string>("round_mode").value_or("up"));
  if (!is_compact(dtype)) return numbers.to(dtype);
  if (!is_float(dtype))
    return formula_of("bit_and", {numbers.to(DType::int32), (1 << bits_of(dtype)) - 1}).to(DType::uint8);
  const Expr real = is_float(numbers.dtype()) ? numbers : numbers.to(DType::float32);
  const std::string encode = fmt::format("encode_{}", dtype);
  if (dtype == DType::float8_e8m0fnu) return formula_of(encode, {real, threshold, int{saturate}}).to(DType::uint8);
  // Before opset 24, infinity does not saturate in the formats without a negative zero.
  const bool finite_only = node.version() < 24 && find_small_float(dtype)->has_unsigned_zero();
  const double limit = finite_only ? largest_finite(lane_of(real.dtype())) : std::numeric_limits<double>::infinity();
  return formula_of(encode, {real, saturate ? limit : 0}).to(DType::uint8);
}

Value from_codes(Builder& builder, const Expr& codes, DType dtype, const Shape& shape) {
  if (!is_packed(dtype)) return viewed(builder.map(codes), dtype, shape);
  const std::int64_t count = element_count(shape);
  const auto bytes = static_cast<std::int64_t>(size_of(dtype, count));
  const Value padded = builder.empty(DType::uint8, {bytes * 8 / bits_of(dtype)});
  builder.store(viewed(padded, DType::uint8, codes.shape()), codes);
  builder.store(padded.sliced(0, count, padded.size() - count), Expr(std::int64_t{0}, DType::uint8));
  const Expr packed = smeared(viewed(padded, spread_type(dtype), {bytes}), "shift_right", bits_of(dtype));
  return viewed(builder.map(packed.to(DType::uint8)), dtype, shape);
}

}  // namespace opkiln
