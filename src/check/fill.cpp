#include "check/fill.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/number.hpp"

namespace opkiln::check {
namespace {

template <class ValueAt>
void generate(const Tensor& tensor, ValueAt value_at) {
  if (tensor.dtype() == DType::float32) {
    const std::span<float> values = tensor.values<float>();
    for (std::int64_t i = 0; i < tensor.size(); ++i) values[i] = static_cast<float>(value_at(i));
    return;
  }
  const bool whole = !is_float(tensor.dtype());
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const double value = value_at(i);
    store_element(tensor.dtype(), tensor.data(), i, whole ? std::rint(value) : value);
  }
}

}  // namespace

void fill_cycle(const Tensor& tensor, const Tensor& pattern) {
  if (tensor.size() == 0) return;
  if (is_packed(tensor.dtype())) {
    return generate(tensor, [&](std::int64_t i) {
      return to_double(load_element(pattern.dtype(), pattern.data(), i % pattern.size()));
    });
  }
  char* const bytes = static_cast<char*>(tensor.data());
  const std::size_t total = tensor.bytes();
  std::size_t filled = std::min(pattern.bytes(), total);
  std::memcpy(bytes, pattern.data(), filled);
  for (; filled < total; filled *= 2) std::memcpy(bytes + filled, bytes, std::min(filled, total - filled));
}

void fill_linspace(const Tensor& tensor, double start, double end) {
  const std::int64_t last = std::max<std::int64_t>(tensor.size() - 1, 1);
  const double step = (end - start) / static_cast<double>(last);
  generate(tensor, [&](std::int64_t i) { return i == last ? end : start + static_cast<double>(i) * step; });
}

void fill_waves(const Tensor& tensor, const Waves& waves) {
  generate(tensor, [&](std::int64_t index) {
    const auto i = static_cast<double>(index);
    const double sine = std::sin(i * waves.sin_step);
    return waves.offset + waves.scale * (waves.cos_step ? (sine + std::cos(i * *waves.cos_step)) / 2 : sine);
  });
}

void fill_arbitrary(const Tensor& tensor, std::uint64_t seed) {
  const bool real = is_float(tensor.dtype());
  const bool boolean = tensor.dtype() == DType::boolean;
  generate(tensor, [&](std::int64_t i) {
    constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    const std::uint64_t mixed = ((seed << 40) + i + 1) * golden_ratio;
    const auto byte = static_cast<int>(((mixed ^ (mixed >> 32)) * golden_ratio) >> 56);
    return real ? (byte + 1) / 256.0 : boolean ? byte % 2 : 1 + byte % 7;
  });
}

}  // namespace opkiln::check
