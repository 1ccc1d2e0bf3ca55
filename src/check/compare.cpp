#include "check/compare.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/error.hpp"
#include "core/number.hpp"

namespace opkiln::check {
namespace {

struct Misses {
  std::int64_t count = 0;
  std::int64_t first = 0;
  std::int64_t worst = 0;
  double worst_excess = 0;
};

// How far an element is past its tolerance: positive exactly when it misses.
template <class T>
double excess(T got, T expected, const Tolerance& tolerance) {
  if (got == expected) return 0;
  double distance = 0;
  if constexpr (std::is_integral_v<T>) {
    distance = static_cast<double>(static_cast<std::uint64_t>(std::max(got, expected)) -
                                   static_cast<std::uint64_t>(std::min(got, expected)));
  } else {
    if (std::isnan(got) && std::isnan(expected) && tolerance.allow_nan) return 0;
    if (!std::isfinite(got) || !std::isfinite(expected)) return std::numeric_limits<double>::infinity();
    distance = std::abs(static_cast<double>(got) - static_cast<double>(expected));
  }
  return distance - (tolerance.absolute + tolerance.relative * std::abs(static_cast<double>(expected)));
}

template <class Stored, class Decode = std::identity>
Misses scan(const Tensor& got, const Tensor& expected, const Tolerance& tolerance, Decode decode = {}) {
  const auto* got_values = static_cast<const Stored*>(got.data());
  const auto* expected_values = static_cast<const Stored*>(expected.data());
  Misses misses;
  for (std::int64_t i = 0; i < got.size(); ++i) {
    const double over = excess(decode(got_values[i]), decode(expected_values[i]), tolerance);
    if (over <= 0) continue;
    if (misses.count++ == 0) misses.first = misses.worst = i;
    if (over > misses.worst_excess) {
      misses.worst = i;
      misses.worst_excess = over;
    }
  }
  return misses;
}

template <DType dtype>
Misses scan_short_floats(const Tensor& got, const Tensor& expected, const Tolerance& tolerance) {
  static const std::vector<float> values = [] {
    std::vector<float> table(1 << 16);
    for (std::uint32_t bits = 0; bits < table.size(); ++bits) {
      table[bits] = static_cast<float>(to_double(load_element(dtype, &bits, 0)));
    }
    return table;
  }();
  return scan<std::uint16_t>(got, expected, tolerance, [](std::uint16_t bits) { return values[bits]; });
}

template <class Signed>
Misses scan_integers(const Tensor& got, const Tensor& expected, const Tolerance& tolerance) {
  return is_signed_integer(got.dtype()) ? scan<Signed>(got, expected, tolerance)
                                        : scan<std::make_unsigned_t<Signed>>(got, expected, tolerance);
}

Tensor as_float32(const Tensor& compact) {
  Tensor wide = Tensor::empty(DType::float32, compact.shape());
  for (std::int64_t i = 0; i < wide.size(); ++i) {
    store_element(wide.dtype(), wide.data(), i, load_element(compact.dtype(), compact.data(), i));
  }
  return wide;
}

Misses find_misses(const Tensor& got, const Tensor& expected, const Tolerance& tolerance) {
  const DType dtype = got.dtype();
  if (is_compact(dtype)) return scan<float>(as_float32(got), as_float32(expected), tolerance);
  if (dtype == DType::float32) return scan<float>(got, expected, tolerance);
  if (dtype == DType::float64) return scan<double>(got, expected, tolerance);
  if (dtype == DType::float16) return scan_short_floats<DType::float16>(got, expected, tolerance);
  if (dtype == DType::bfloat16) return scan_short_floats<DType::bfloat16>(got, expected, tolerance);
  if (size_of(dtype) == 1) return scan_integers<std::int8_t>(got, expected, tolerance);
  if (size_of(dtype) == 2) return scan_integers<std::int16_t>(got, expected, tolerance);
  if (size_of(dtype) == 4) return scan_integers<std::int32_t>(got, expected, tolerance);
  return scan_integers<std::int64_t>(got, expected, tolerance);
}

std::string element_text(const Tensor& tensor, std::int64_t position) {
  // A boolean's stored byte is shown, since any but 0 and 1 is a miss.
  const DType dtype = tensor.dtype() == DType::boolean ? DType::uint8 : tensor.dtype();
  const Number number = load_element(dtype, tensor.data(), position);
  if (is_float(dtype) && dtype != DType::float64) return fmt::to_string(static_cast<float>(to_double(number)));
  return std::visit([](auto value) { return fmt::to_string(value); }, number);
}

std::string miss_text(const Tensor& got, const Tensor& expected, std::int64_t position) {
  Shape index = got.shape();
  std::int64_t rest = position;
  for (std::size_t axis = index.size(); axis-- > 0;) {
    index[axis] = rest % got.shape()[axis];
    rest /= got.shape()[axis];
  }
  return fmt::format("{}: got {}, expected {}", index, element_text(got, position), element_text(expected, position));
}

}  // namespace

std::optional<std::string> describe_mismatch(const Tensor& got, const Tensor& expected, const Tolerance& tolerance) {
  const Misses misses = find_misses(got, expected, tolerance);
  if (misses.count == 0) return std::nullopt;
  const auto is_nan = [&](const Tensor& tensor) {
    return std::isnan(to_double(load_element(tensor.dtype(), tensor.data(), misses.worst)));
  };
  return fmt::format("{} of {} elements miss (tolerance {}, relTolerance {}); first at {}; worst at {}{}", misses.count,
                     got.size(), tolerance.absolute, tolerance.relative, miss_text(got, expected, misses.first),
                     miss_text(got, expected, misses.worst),
                     is_nan(got) && is_nan(expected) ? "; NaN matches NaN only with allowNaN" : "");
}

}  // namespace opkiln::check
