// Which elements along an axis each element of a resized one is made of. All in float64, on the host.
#pragma once

#include <cstdint>
#include <vector>

namespace opkiln {

struct Resampling {
  enum class Mode { nearest, linear, cubic };
  enum class Transform {
    asymmetric,
    half_pixel,
    half_pixel_symmetric,
    pytorch_half_pixel,
    align_corners,
    tf_half_pixel_for_nn,
    tf_crop_and_resize,
  };
  // The last is what came before the attribute: down when enlarging, and up when shrinking.
  enum class Rounding { round_prefer_floor, round_prefer_ceil, floor, ceil, by_direction };

  Mode mode;
  Transform transform = Transform::asymmetric;
  Rounding rounding = Rounding::by_direction;
  double cubic_a = 0;
  bool antialias = false;
  bool exclude_outside = false;
};

struct ResizedAxis {
  std::int64_t from;
  std::int64_t to;
  // The scale is kept as a fraction: its rounded quotient would push a tie between two elements to either side.
  double numerator = 1;
  double denominator = 1;
  // The region that tf_crop_and_resize takes.
  double start = 0;
  double end = 1;
};

// Tap t of output i is at [t * outputs + i].
struct Taps {
  std::int64_t count = 1;
  std::vector<double> indices;
  std::vector<double> weights;
  // For each output, 0 if it lies outside the input and takes the extrapolation value. Empty if none does.
  std::vector<double> inside;

  bool is_copy = true;      // Whether every output is one element.
  bool is_identity = true;  // Whether that element is its own.
};

// Neither size may be 0.
Taps taps_for(const Resampling& how, const ResizedAxis& axis);

}  // namespace opkiln
