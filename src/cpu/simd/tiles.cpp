// Products of floats, and the entry point that collects a target's product kernels.
#include "cpu/simd/tiles.hpp"

#include "cpu/simd/formulas.hpp"
#include "formula/arithmetic.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

struct Largest {
  using Word = float;
  static constexpr float start = -std::numeric_limits<float>::infinity();
  static Vec<float> step(Vec<float> largest, Vec<float> /*a*/, Vec<float> b) { return formula::maximum(b, largest); }
};

template <class T, std::size_t Rows, std::size_t Columns>
[[gnu::flatten]] void dot_trip(const Tile& tile, std::ptrdiff_t row, std::ptrdiff_t column) {
  using V = Vec<T>;
  const T* const a = static_cast<const T*>(tile.a) + row * tile.a_step;
  const T* const b = static_cast<const T*>(tile.b) + column * tile.panel_step;
  V sums[Rows][Columns];
  unrolled<Rows>([&](auto r) { unrolled<Columns>([&](auto c) { sums[r][c] = 0; }); });
  const auto add = [&](std::size_t k, auto... count) {
    unrolled<Columns>([&](auto c) {
      const V x = V::load(b + c * tile.panel_step + k, count...);
      unrolled<Rows>([&](auto r) { sums[r][c] = fma(V::load(a + r * tile.a_step + k, count...), x, sums[r][c]); });
    });
  };
  std::size_t k = 0;
  for (; k + V::lanes <= tile.depth; k += V::lanes) add(k);
  if (k < tile.depth) add(k, tile.depth - k);
  unrolled<Rows>([&](auto r) {
    const std::ptrdiff_t i = row + r;
    const T* const addend = static_cast<const T*>(tile.addend.data);
    unrolled<Columns>([&](auto c) {
      const T sum = hn::ReduceSum(V::d, sums[r][c].raw);
      static_cast<T*>(tile.out)[i * tile.out_step + column + c] =
          addend != nullptr ? sum + addend[i * tile.addend.row_step + ((column + c) & tile.addend.mask)] : sum;
    });
  });
}

template <class T>
void dot(const Tile& tile) {
  constexpr std::size_t side = 4;
  constexpr std::size_t tallest = panel_vectors;
  const auto columns_of = [&](std::size_t row, auto rows) {
    std::size_t column = 0;
    for (; column + side <= tile.columns; column += side) dot_trip<T, rows, side>(tile, row, column);
    for (; column < tile.columns; ++column) dot_trip<T, rows, 1>(tile, row, column);
  };
  std::size_t row = 0;
  for (; row + tallest <= tile.rows; row += tallest) columns_of(row, std::integral_constant<std::size_t, tallest>());
  for (; row < tile.rows; ++row) columns_of(row, std::integral_constant<std::size_t, 1>());
}

template <class Type, class T>
[[gnu::flatten]] void pack(const Rows& rows, void* panels, std::ptrdiff_t panel_step) {
  constexpr std::size_t lanes = Vec<T>::lanes;
  constexpr std::size_t panel = panel_vectors * lanes;
  const Rows r = rows;
  const Source source{r.data, ~std::size_t{0}, r.row_stride};
  // Hardware prefetchers take too long to find each of many short rows.
  constexpr std::ptrdiff_t rows_ahead = 8;
  Argument<0, Type, T> in(&source);
  for (std::size_t row = 0; row < r.count; ++row, in.data += r.row_stride) {
    T* out = static_cast<T*>(panels) + row * panel;
    std::size_t i = 0;
    for (; i + panel <= r.length; i += panel, out += panel_step) {
      unrolled<panel_vectors>([&](auto v) {
        prefetch(in.data + i + v * lanes, rows_ahead * r.row_stride * sizeof(*in.data));
        in.at(i + v * lanes).store(out + v * lanes);
      });
    }
    for (; i < r.length; i += lanes, out += lanes) in.at(i, r.length - i).store(out);
  }
}

template <class T>
WordKernels float_kernels() {
  using Loops = TileLoops<MultiplyAdd<T>, sizeof(T) == 4 ? rows_at_once : rows_at_once / 2>;
  return {Vec<T>::lanes, Loops::panel, Loops::run, dot<T>, nullptr};
}

}  // namespace

const ProductKernels& product_kernels() {
  static const ProductKernels kernels = [] {
    ProductKernels all{};
    all.singles = float_kernels<float>();
    all.doubles = float_kernels<double>();
    all.maximum = TileLoops<Largest, 1>::run;
    all.pack_float16 = pack<Float16, float>;
    all.pack_bfloat16 = pack<BFloat16, float>;
    all.pack_words = pack<Plain<std::uint32_t>, std::uint32_t>;
    all.pack_doubles = pack<Plain<double>, double>;
    add_byte_tiles(all);
    add_staging(all);
    add_planes(all);
    add_winograd(all);
    return all;
  }();
  return kernels;
}

}  // namespace opkiln::cpu::OPKILN_SIMD
