#include "ops/resampling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace opkiln {
namespace {

using enum Resampling::Transform;
using enum Resampling::Mode;

// Where output `i` lies along the input.
double source_of(Resampling::Transform transform, const ResizedAxis& axis, double i) {
  const auto from = static_cast<double>(axis.from);
  const auto unscaled = [&](double x) { return x * axis.denominator / axis.numerator; };
  // Before it is rounded down to a size.
  const double length = from * axis.numerator / axis.denominator;
  if (transform == asymmetric) return unscaled(i);
  if (transform == tf_half_pixel_for_nn) return unscaled(i + 0.5);
  if (transform == half_pixel_symmetric) return (from - 1) / 2 + unscaled(i + 0.5 - static_cast<double>(axis.to) / 2);
  if (transform == half_pixel || (transform == pytorch_half_pixel && axis.to > 1)) return unscaled(i + 0.5) - 0.5;
  if (transform != tf_crop_and_resize) return axis.to > 1 ? i * (from - 1) / (length - 1) : 0;
  if (axis.to == 1) return (axis.start + axis.end) * (from - 1) / 2;
  return axis.start * (from - 1) + i * (axis.end - axis.start) * (from - 1) / (length - 1);
}

double rounded(Resampling::Rounding rounding, const ResizedAxis& axis, double x) {
  using enum Resampling::Rounding;
  if (rounding == round_prefer_floor) return std::ceil(x - 0.5);
  if (rounding == round_prefer_ceil) return std::floor(x + 0.5);
  const bool up = rounding == ceil || (rounding == by_direction && axis.numerator < axis.denominator);
  return up ? std::ceil(x) : std::floor(x);
}

double weight_at(const Resampling& how, double distance) {
  if (how.mode == linear) return std::max(1 - distance, 0.0);
  if (distance < 1) return (1 - distance) * (1 + distance - (how.cubic_a + 2) * distance * distance);
  return distance < 2 ? how.cubic_a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

}  // namespace

Taps taps_for(const Resampling& how, const ResizedAxis& axis) {
  const auto last = static_cast<double>(axis.from - 1);
  const double stretch = how.antialias ? std::max(axis.denominator / axis.numerator, 1.0) : 1;
  const double radius = stretch * (how.mode == linear ? 1 : 2);
  Taps taps{.count = how.mode == nearest ? 1 : static_cast<std::int64_t>(std::ceil(2 * radius))};
  taps.indices.resize(taps.count * axis.to);
  taps.weights.resize(taps.count * axis.to);
  taps.is_identity = axis.from == axis.to;
  std::vector<double> weights(taps.count, 1);
  for (std::int64_t i = 0; i < axis.to; ++i) {
    double x = source_of(how.transform, axis, static_cast<double>(i));
    if (how.transform == tf_crop_and_resize && !(x >= 0 && x <= last)) {
      taps.inside.resize(axis.to, 1);
      taps.inside[i] = 0;
      x = 0;
    }
    const double first = how.mode == nearest ? rounded(how.rounding, axis, x) : std::floor(x - radius) + 1;
    for (std::int64_t t = 0; how.mode != nearest && t < taps.count; ++t) {
      const double at = first + static_cast<double>(t);
      weights[t] = how.exclude_outside && (at < 0 || at > last) ? 0 : weight_at(how, std::abs(at - x) / stretch);
    }
    const double total = std::reduce(weights.begin(), weights.end());
    const std::int64_t heaviest = std::ranges::max_element(weights) - weights.begin();
    for (std::int64_t t = 0; t < taps.count; ++t) {
      // A tap with no weight must not bring in a neighbour's NaN.
      const double at = first + static_cast<double>(weights[t] == 0 ? heaviest : t);
      taps.indices[t * axis.to + i] = std::clamp(at, 0.0, last);
      taps.weights[t * axis.to + i] = total != 0 ? weights[t] / total : t == 0 ? 1 : 0;
      taps.is_copy &= taps.indices[t * axis.to + i] == taps.indices[i];
    }
    taps.is_identity &= taps.is_copy && taps.indices[i] == static_cast<double>(i);
  }
  return taps;
}

}  // namespace opkiln
