// Winograd's transforms for 3 x 3 windows, with a tile in each lane. cpu/products/winograd.cpp has the weights' own.
#include "cpu/simd/tiles.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

using V = Vec<float>;
using Points = WinogradKernels::Points;
constexpr auto lanes = static_cast<std::int64_t>(V::lanes);

// Along one axis, to and from the values at 0, 1, -1 and infinity.
std::array<V, 4> to_points(const std::array<V, 4>& x) { return {x[0] - x[2], x[1] + x[2], x[2] - x[1], x[3] - x[1]}; }
std::array<V, 2> from_points(const std::array<V, 4>& p) { return {p[0] + p[1] + p[2], p[1] - p[2] + p[3]}; }

// Likewise at 0, 1, -1, 2, -2 and infinity.
std::array<V, 6> to_points(const std::array<V, 6>& x) {
  const V even_at_one = fma(x[2], -4, x[4]);
  const V odd_at_one = fma(x[1], -4, x[3]);
  const V even_at_two = x[4] - x[2];
  const V odd_at_two = x[3] - x[1];
  return {fma(x[0] - x[2], 4, even_at_two), even_at_one + odd_at_one,         even_at_one - odd_at_one,
          fma(odd_at_two, 2, even_at_two),  fma(odd_at_two, -2, even_at_two), fma(odd_at_two, -4, x[5] - x[3])};
}
std::array<V, 4> from_points(const std::array<V, 6>& p) {
  const V even_at_one = p[1] + p[2];
  const V odd_at_one = p[1] - p[2];
  const V even_at_two = p[3] + p[4];
  const V odd_at_two = p[3] - p[4];
  return {p[0] + even_at_one + even_at_two, fma(odd_at_two, 2, odd_at_one), fma(even_at_two, 4, even_at_one),
          fma(odd_at_two, 8, odd_at_one) + p[5]};
}

template <std::size_t Count, class Make>
auto array_of(const Make& make) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return std::array{make(I)...};
  }(std::make_index_sequence<Count>());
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

template <std::size_t Side>
[[gnu::flatten]] void transform_input(const float* staged, const std::ptrdiff_t* taps, std::int64_t channel_step,
                                      const Points& points) {
  const Points to = points;
  for (std::int64_t channel = 0; channel < to.channels; ++channel, staged += channel_step) {
    for (std::int64_t tile = 0; tile < to.tiles; tile += lanes) {
      float* const out = to.data + channel * to.channel_step + tile;
      transform_square<Side>(
          [](const auto& x) { return to_points(x); },
          [&](std::size_t y, std::size_t x) { return V::load(staged + taps[y * Side + x] + tile, to.tiles - tile); },
          [&](std::size_t y, const auto& row) {
            unrolled<Side>([&](auto x) { row[x].store(out + (y * Side + x) * to.point_step); });
          });
    }
  }
}

template <std::size_t Side>
[[gnu::flatten]] bool transform_output(const Points& points, std::span<const TileRun> runs, const Source& bias,
                                       float* out, std::int64_t width, std::int64_t plane) {
  constexpr std::size_t size = Side - 2;
  const Points from = points;
  HWY_ALIGN float rows[size][size * most_winograd_tiles];
  V nothing = 0;  // Or NaN.
  for (std::int64_t channel = 0; channel < from.channels; ++channel, out += plane) {
    const V added = bias.data != nullptr ? static_cast<const float*>(bias.data)[channel * bias.row_step] : 0;
    for (std::int64_t tile = 0; tile < from.tiles; tile += lanes) {
      const float* const in = from.data + channel * from.channel_step + tile;
      transform_square<Side>([](const auto& p) { return from_points(p); },
                             [&](std::size_t y, std::size_t x) {
                               return V::load(in + (y * Side + x) * from.point_step, from.tiles - tile);
                             },
                             [&](std::size_t y, const auto& row) {
                               const auto at = [&](std::size_t x) { return (row[x] + added).raw; };
                               if constexpr (size == 2) {
                                 hn::StoreInterleaved2(at(0), at(1), V::d, rows[y] + size * tile);
                                 nothing = fma(row[0] + row[1], 0, nothing);
                               } else {
                                 hn::StoreInterleaved4(at(0), at(1), at(2), at(3), V::d, rows[y] + size * tile);
                                 nothing = fma(row[0] + row[1] + (row[2] + row[3]), 0, nothing);
                               }
                             });
    }
    for (const TileRun& run : runs) {
      const std::int64_t columns = run.columns;
      for (std::int64_t y = 0; y < run.rows; ++y) {
        const float* const row = rows[y] + size * run.first;
        float* const to = out + run.place + y * width;
        std::int64_t x = 0;
        for (; x + lanes <= columns; x += lanes) V::load(row + x).store(to + x);
        if (x < columns) V::load(row + x, columns - x).store(to + x, columns - x);
      }
    }
  }
  return hn::AllFalse(V::d, hn::IsNaN(nothing.raw));
}

}  // namespace

void add_winograd(ProductKernels& kernels) {
  kernels.winograd[0] = {transform_input<4>, transform_output<4>};
  kernels.winograd[1] = {transform_input<6>, transform_output<6>};
}

}  // namespace opkiln::cpu::OPKILN_SIMD
