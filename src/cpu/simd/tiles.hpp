// The one loop nest behind matrix products, convolutions and pools: a few rows by a few vectors, held in registers.
#pragma once

#include "cpu/products/kernels.hpp"
#include "cpu/simd/conversions.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

// With six rows, that leaves registers for a row of b and an element of a.
inline constexpr std::size_t panel_vectors = HWY_REGISTERS >= 32 ? 4 : 2;

// `Step` has the Word type, the value to start from, and step(sum, a, b). b is stored as `Type`.
template <class Step, std::size_t MostRows = rows_at_once, class Type = Plain<typename Step::Word>>
class TileLoops {
 public:
  using T = typename Step::Word;
  using V = Vec<T>;
  using Stored = typename Type::Stored;
  static constexpr std::size_t panel = panel_vectors * V::lanes;

  static void run(const Tile& tile) {
    const std::size_t most = tile.b_step != 0 ? 1 : MostRows;
    for (std::size_t row = 0, rows = 0; row < tile.rows; row += rows) {
      // The last two trips share their rows evenly, since one with very few waits on its own sums.
      const std::size_t left = tile.rows - row;
      rows = left <= most ? left : left < 2 * most ? (left + 1) / 2 : most;
      unrolled<MostRows>([&](auto i) {
        if (rows == i + 1) run_rows<i + 1>(tile, row);
      });
    }
  }

 private:
  template <std::size_t Rows>
  static void run_rows(const Tile& tile, std::ptrdiff_t row) {
    const Stored* b = static_cast<const Stored*>(tile.b) + row * tile.b_step;
    std::size_t column = 0;
    for (; column + panel <= tile.columns; column += panel, b += tile.panel_step)
      trip<Rows, panel_vectors>(tile, row, column, b);
    const std::size_t rest = tile.columns - column;
    unrolled<panel_vectors>([&](auto i) {
      if (rest > i * V::lanes && rest <= (i + 1) * V::lanes)
        trip<Rows, i + 1>(tile, row, column, b, rest - i * V::lanes);
    });
  }

  // The last vector has only `last` lanes, if that is given.
  template <std::size_t Rows, std::size_t Vectors>
  [[gnu::flatten, gnu::noinline]] static void trip(const Tile& tile, std::ptrdiff_t row, std::size_t column,
                                                   const Stored* b, auto... last) {
    const auto load = [&]<class Element>(const Element* from, auto v) {
      using From = std::conditional_t<std::is_same_v<Element, T>, Plain<T>, Type>;
      if constexpr (v + 1 == Vectors) {
        return load_as<T, From>(from + v * V::lanes, last...);
      } else {
        return load_as<T, From>(from + v * V::lanes);
      }
    };
    const std::ptrdiff_t a_step = tile.a_step;
    const std::ptrdiff_t out_step = tile.out_step;
    const T* a = static_cast<const T*>(tile.a) + row * a_step;
    T* out = static_cast<T*>(tile.out) + row * out_step + column;
    V sums[Rows][Vectors];
    unrolled<Rows>([&](auto r) {
      unrolled<Vectors>([&](auto v) {
        sums[r][v] = Step::start;
        if (Rows > 1) __builtin_prefetch(out + r * out_step + v * V::lanes);
      });
    });
    for (const std::ptrdiff_t *offset = tile.b_rows, *const end = offset + tile.depth; offset != end; ++offset, ++a) {
      V x[Vectors];
      unrolled<Vectors>([&](auto v) { x[v] = load(b + *offset, v); });
      unrolled<Rows>([&](auto r) {
        const V weight = a[r * a_step];
        unrolled<Vectors>([&](auto v) { sums[r][v] = Step::step(sums[r][v], weight, x[v]); });
      });
    }
    if (tile.addend.data != nullptr) {
      const std::ptrdiff_t step = tile.addend.row_step;
      const T* const addend = static_cast<const T*>(tile.addend.data) + row * step;
      const auto add = [&](const auto& term) {
        unrolled<Rows>(
            [&](auto r) { unrolled<Vectors>([&](auto v) { sums[r][v] = sums[r][v] + term(addend + r * step, v); }); });
      };
      tile.addend.mask == 0 ? add([](const T* from, auto) { return V(*from); })
                            : add([&](const T* from, auto v) { return load(from + column, v); });
    }
    unrolled<Rows>([&](auto r) {
      unrolled<Vectors - 1>([&](auto v) { sums[r][v].store(out + r * out_step + v * V::lanes); });
      sums[r][Vectors - 1].store(out + r * out_step + (Vectors - 1) * V::lanes, last...);
    });
  }
};

template <class T>
struct MultiplyAdd {
  using Word = T;
  static constexpr T start = 0;
  static Vec<T> step(Vec<T> sum, Vec<T> a, Vec<T> b) { return fma(a, b, sum); }
};

void add_byte_tiles(ProductKernels& kernels);
void add_staging(ProductKernels& kernels);
void add_planes(ProductKernels& kernels);
void add_winograd(ProductKernels& kernels);

}  // namespace opkiln::cpu::OPKILN_SIMD
