// Products of floats, and the entry point that collects a target's product kernels.
#include "cpu/simd/tiles.hpp"

#include "formula/arithmetic.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

struct Largest {
  using Word = float;
  static constexpr float start = -std::numeric_limits<float>::infinity();
  static Vec<float> step(Vec<float> largest, Vec<float> /*a*/, Vec<float> b) { return formula::maximum(b, largest); }
};

template <class T, class Type, std::size_t Rows, std::size_t Columns>
[[gnu::flatten]] void dot_trip(const Tile& tile, std::ptrdiff_t row, std::ptrdiff_t column) {
  using V = Vec<T>;
  const T* const a = static_cast<const T*>(tile.a) + row * tile.a_step;
  const auto* const b = static_cast<const typename Type::Stored*>(tile.b) + column * tile.panel_step;
  V sums[Rows][Columns];
  unrolled<Rows>([&](auto r) { unrolled<Columns>([&](auto c) { sums[r][c] = 0; }); });
  const auto add = [&](std::size_t k, auto... count) {
    unrolled<Columns>([&](auto c) {
      const V x = load_as<T, Type>(b + c * tile.panel_step + k, count...);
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

template <class T, class Type>
void dot(const Tile& tile) {
  constexpr std::size_t side = 4;
  constexpr std::size_t tallest = panel_vectors;
  const auto columns_of = [&](std::size_t row, auto rows) {
    std::size_t column = 0;
    for (; column + side <= tile.columns; column += side) dot_trip<T, Type, rows, side>(tile, row, column);
    for (; column < tile.columns; ++column) dot_trip<T, Type, rows, 1>(tile, row, column);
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
  // Hardware prefetchers take too long to find each of many short rows.
  constexpr std::ptrdiff_t rows_ahead = 8;
  const auto* in = static_cast<const typename Type::Stored*>(r.data);
  for (std::size_t row = 0; row < r.count; ++row, in += r.row_stride) {
    T* out = static_cast<T*>(panels) + row * panel;
    std::size_t i = 0;
    for (; i + panel <= r.length; i += panel, out += panel_step) {
      unrolled<panel_vectors>([&](auto v) {
        prefetch(in + i + v * lanes, rows_ahead * r.row_stride * sizeof(*in));
        load_as<T, Type>(in + i + v * lanes).store(out + v * lanes);
      });
    }
    for (; i < r.length; i += lanes, out += lanes) load_as<T, Type>(in + i, r.length - i).store(out);
  }
}

// Only float32 is worth the code for every number of rows.
template <class T, class Type, std::size_t MostRows>
FactorKernels kernels_for() {
  return {TileLoops<MultiplyAdd<T>, MostRows, Type>::run, dot<T, Type>, pack<Type, T>};
}

template <class T, std::size_t MostRows>
WordKernels word_kernels() {
  return {kernels_for<T, Plain<T>, MostRows>(), Vec<T>::lanes, panel_vectors * Vec<T>::lanes, nullptr};
}

}  // namespace

const ProductKernels& product_kernels() {
  static const ProductKernels kernels = [] {
    ProductKernels all{};
    all.singles = word_kernels<float, rows_at_once>();
    all.doubles = word_kernels<double, rows_at_once / 2>();
    all.float16 = kernels_for<float, Float16, 2>();
    all.bfloat16 = kernels_for<float, BFloat16, 2>();
    all.maximum = TileLoops<Largest, 1>::run;
    all.bytes.pack = all.singles.pack;
    add_byte_tiles(all);
    add_staging(all);
    add_planes(all);
    add_winograd(all);
    return all;
  }();
  return kernels;
}

}  // namespace opkiln::cpu::OPKILN_SIMD
