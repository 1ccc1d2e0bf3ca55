// Winograd's transforms for 3 x 3 windows, with a channel in each lane.
#include <algorithm>

#include "cpu/simd/interleave.hpp"
#include "cpu/simd/tiles.hpp"
#include "formula/winograd.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

using V = Vec<float>;
constexpr auto lanes = static_cast<std::int64_t>(V::lanes);

template <std::size_t Count, class Make>
auto array_of(const Make& make) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return std::array{make(I)...};
  }(std::make_index_sequence<Count>());
}

// Applies the transform that Make() gives. Coefficients of 0 cost nothing, and nor does the 1 that most rows end in.
template <auto Make, std::size_t Count>
auto transformed(const std::array<V, Count>& x) {
  std::array<V, Make().size()> results;
  unrolled<Make().size()>([&](auto i) {
    bool started = false;
    unrolled<Count>([&](auto from_end) {
      constexpr std::size_t k = Count - 1 - decltype(from_end)::value;
      constexpr double coefficient = Make()[decltype(i)::value][k];
      if (coefficient == 0) return;
      results[i] = started ? fma(x[k], coefficient, results[i]) : coefficient == 1 ? x[k] : x[k] * coefficient;
      started = true;
    });
  });
  return results;
}

// Transforms the columns of at(row, column) and then the rows, and hands each row of the result to take(i, row).
template <std::size_t Side, class Transform, class At, class Take>
void transform_square(const Transform& transform, const At& at, const Take& take) {
  const auto columns = array_of<Side>(
      [&](std::size_t column) { return transform(array_of<Side>([&](std::size_t row) { return at(row, column); })); });
  unrolled<std::tuple_size_v<typename decltype(columns)::value_type>>([&](auto row) {
    take(row, transform(array_of<Side>([&](std::size_t column) { return columns[column][row]; })));
  });
}

using Square = hn::Vec<Tag<float>>[lanes];

// The rows of a run's tiles, as a vector of channels for each column.
template <std::size_t Rows>
using Band = V[Rows][longest_tile_run * 4 + 2 * lanes];

template <std::size_t Side>
[[gnu::flatten]] void run_to_points(const TileRun& given) {
  constexpr std::int64_t size = Side - 2;
  const TileRun run = given;
  const std::int64_t columns = run.tiles * size + 2;
  const std::int64_t left = std::clamp<std::int64_t>(-run.x, 0, columns);
  Band<Side> band;
  for (std::int64_t channel = 0; channel < run.channels; channel += lanes) {
    const std::int64_t last = std::min(lanes, run.channels - channel) - 1;
    for (std::int64_t row = 0; row < static_cast<std::int64_t>(Side); ++row) {
      const std::int64_t y = run.y + row;
      const std::int64_t right = y >= 0 && y < run.height ? std::clamp(run.width - run.x, left, columns) : left;
      for (std::int64_t x = 0; x < left; ++x) band[row][x] = 0;
      for (std::int64_t x = left; x < right; x += lanes) {
        const float* const in = run.planes + channel * run.plane_step + y * run.width + run.x + x;
        Square square;
        unrolled<lanes>([&](auto i) {
          const float* const from = in + std::min<std::int64_t>(i, last) * run.plane_step;
          prefetch(from, size * run.width * sizeof(float));
          square[i] = V::load(from, right - x).raw;
        });
        interleave<lanes>(V::d, square);
        unrolled<lanes>([&](auto i) { band[row][x + i] = square[i]; });
      }
      for (std::int64_t x = right; x < columns; ++x) band[row][x] = 0;
    }
    for (std::int64_t tile = 0; tile < run.tiles; ++tile) {
      float* const out = run.points + tile * run.tile_step + channel;
      transform_square<Side>([](const auto& x) { return transformed<formula::Winograd<size>::inputs_to_points>(x); },
                             [&](std::size_t y, std::size_t x) { return band[y][tile * size + x]; },
                             [&](std::size_t y, const auto& row) {
                               unrolled<Side>([&](auto x) { row[x].store(out + (y * Side + x) * run.point_step); });
                             });
    }
  }
}

template <std::size_t Side>
[[gnu::flatten]] bool run_from_points(const TileRun& given, const Source& bias) {
  constexpr std::int64_t size = Side - 2;
  const TileRun run = given;
  const std::int64_t columns = std::min(run.tiles * size, run.width - run.x);
  Band<size> band;
  V nothing = 0;  // Or NaN.
  for (std::int64_t channel = 0; channel < run.channels; channel += lanes) {
    const std::int64_t count = std::min(lanes, run.channels - channel);
    std::array<float, lanes> biases{};
    for (std::int64_t i = 0; bias.data != nullptr && i < count; ++i)
      biases[i] = static_cast<const float*>(bias.data)[(channel + i) * bias.row_step];
    const V added = V::load(biases.data());
    V probe = 0;
    for (std::int64_t tile = 0; tile < run.tiles; ++tile) {
      const float* const in = run.points + tile * run.tile_step + channel;
      transform_square<Side>(
          [](const auto& p) { return transformed<formula::Winograd<size>::points_to_outputs>(p); },
          [&](std::size_t y, std::size_t x) { return V::load(in + (y * Side + x) * run.point_step); },
          [&](std::size_t y, const auto& row) {
            unrolled<size>([&](auto x) { band[y][tile * size + x] = row[x] + added; });
            // Between them, the two ends have every point of the row.
            probe = fma(row[0] + row[size - 1], 0, probe);
          });
    }
    nothing = nothing + select(V::first(count), probe, 0);
    for (std::int64_t row = 0; row < std::min(size, run.height - run.y); ++row) {
      for (std::int64_t x = 0; x < columns; x += lanes) {
        float* const out = run.planes + channel * run.plane_step + (run.y + row) * run.width + run.x + x;
        Square square;
        unrolled<lanes>([&](auto i) { square[i] = band[row][x + i].raw; });
        interleave<lanes>(V::d, square);
        const auto store = [&](auto... rest) {
          unrolled<lanes>([&](auto i) {
            if (static_cast<std::int64_t>(i) >= count) return;
            prefetch(out + i * run.plane_step, size * run.width * sizeof(float));
            V(square[i]).store(out + i * run.plane_step, rest...);
          });
        };
        x + lanes <= columns ? store() : store(columns - x);
      }
    }
  }
  return hn::AllFalse(V::d, hn::IsNaN(nothing.raw));
}

}  // namespace

void add_winograd(ProductKernels& kernels) {
  kernels.winograd[0] = {run_to_points<4>, run_from_points<4>};
  kernels.winograd[1] = {run_to_points<6>, run_from_points<6>};
}

}  // namespace opkiln::cpu::OPKILN_SIMD
