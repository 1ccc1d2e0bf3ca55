// Winograd's method for windows of three taps, along one axis. Outputs + 2 inputs and the weights are each taken to
// their values at as many points, and the products there give the outputs.
#pragma once

#include <array>
#include <cstddef>

namespace opkiln::formula {

template <std::size_t Outputs>
struct Winograd {
  static constexpr std::size_t taps = 3;
  static constexpr std::size_t side = Outputs + taps - 1;

  // Row i has the coefficients of result i.
  template <std::size_t Results, std::size_t Arguments>
  using Transform = std::array<std::array<double, Arguments>, Results>;

  // The last point is infinity. For four outputs, the usual 1 and 2 measured 2.2 times the root mean square error of
  // these, and 4.6 times the largest.
  static constexpr std::array<double, side - 1> points() {
    if constexpr (Outputs == 2) {
      return {0, 1, -1};
    } else {
      return {0, 0.6875, -0.6875, 1.5, -1.5};
    }
  }

  // Each row is the product of x - p over the other points p, from its constant term up.
  static constexpr Transform<side, side> inputs_to_points() {
    Transform<side, side> rows{};
    for (std::size_t i = 0; i < side; ++i) {
      rows[i][0] = 1;
      for (std::size_t j = 0; j + 1 < side; ++j) {
        for (std::size_t k = side; j != i && k-- > 0;)
          rows[i][k] = (k > 0 ? rows[i][k - 1] : 0) - points()[j] * rows[i][k];
      }
    }
    return rows;
  }

  static constexpr Transform<side, taps> weights_to_points() {
    Transform<side, taps> rows{};
    for (std::size_t i = 0; const double point : points()) {
      double scale = 1;
      for (const double other : points()) scale /= other == point ? 1 : point - other;
      rows[i++] = {scale, scale * point, scale * point * point};
    }
    rows.back().back() = 1;
    return rows;
  }

  static constexpr Transform<Outputs, side> points_to_outputs() {
    Transform<Outputs, side> rows{};
    for (std::size_t i = 0; i < Outputs; ++i) {
      for (std::size_t j = 0; j + 1 < side; ++j) rows[i][j] = i == 0 ? 1 : rows[i - 1][j] * points()[j];
    }
    rows.back().back() = 1;
    return rows;
  }
};

}  // namespace opkiln::formula
