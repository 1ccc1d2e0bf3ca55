// Kernels that only move memory, and the entry point that collects all of a target's kernels.
#include <cstring>

#include "cpu/simd/interleave.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

// Writes a row by whole vectors, four at a time where it is long. Short rows are common and call for few branches.
template <class T>
void fill_rows(const Rows& rows, T* out) {
  const hn::ScalableTag<T> d;
  constexpr std::size_t lanes = hn::MaxLanes(d);
  const Rows r = rows;
  const T* from = static_cast<const T*>(r.data);
  for (std::size_t row = 0; row < r.count; ++row, from += r.row_stride, out += r.length) {
    const auto value = hn::Set(d, *from);
    hn::StoreU(value, d, out);
    for (std::size_t i = lanes; i < r.length; i += 3 * lanes) {
      hn::StoreU(value, d, out + i);
      hn::StoreU(value, d, out + i + lanes);
      hn::StoreU(value, d, out + i + 2 * lanes);
    }
  }
}

template <class T>
void gather(const Rows& rows, void* output) {
  T* out = static_cast<T*>(output);
  if (rows.stride == 0) return fill_rows(rows, out);
  const hn::ScalableTag<T> d;
  constexpr std::size_t lanes = hn::MaxLanes(d);
  const Rows r = rows;
  const T* from = static_cast<const T*>(r.data);
  for (std::size_t row = 0; row < r.count; ++row, from += r.row_stride, out += r.length) {
    std::size_t i = 0;
    if (r.stride == 1) {
      for (; i + lanes <= r.length; i += lanes) hn::StoreU(hn::LoadU(d, from + i), d, out + i);
      hn::StoreU(hn::LoadN(d, from + i, r.length - i), d, out + i);
    } else {
      // Nothing may be read after the last element.
      for (; r.stride == 2 && i + lanes < r.length; i += lanes) {
        prefetch(from + 2 * i, r.count > 1 ? r.row_stride * 8 * sizeof(T) : prefetch_distance);
        hn::StoreU(hn::ConcatEven(d, hn::LoadU(d, from + 2 * i + lanes), hn::LoadU(d, from + 2 * i)), d, out + i);
      }
      if (const std::size_t rest = 2 * (r.length - i) - 1; r.stride == 2) {
        const auto high = rest > lanes ? hn::LoadN(d, from + 2 * i + lanes, rest - lanes) : hn::Zero(d);
        hn::StoreU(hn::ConcatEven(d, high, hn::LoadN(d, from + 2 * i, rest)), d, out + i);
        continue;
      }
      for (; i < r.length; ++i) out[i] = from[static_cast<std::ptrdiff_t>(i) * r.stride];
    }
  }
}

// For 2 to 4 rows or columns that are dense on their side, as channels are in an image. Returns how many it did of
// the other kind.
template <class T>
std::size_t transpose_few(const Rows& r, const T* in, T* out, std::ptrdiff_t out_stride) {
  const hn::CappedTag<T, sizeof(T) >= 4 ? 16 : 32 / sizeof(T)> d;
  constexpr std::size_t lanes = hn::MaxLanes(d);
  const bool few_columns = r.length <= 4;
  const std::size_t few = few_columns ? r.length : r.count;
  if (few > 4 || (few_columns ? out_stride : r.stride) != static_cast<std::ptrdiff_t>(few)) return 0;
  const std::size_t whole = (few_columns ? r.count : r.length) / lanes * lanes;
  for (std::size_t i = 0; i < whole; i += lanes) {
    hn::Vec<decltype(d)> v[4];
    if (few_columns) {
      const auto load = [&](std::ptrdiff_t k) { return hn::LoadU(d, in + k * r.stride + i); };
      if (few == 2) hn::StoreInterleaved2(load(0), load(1), d, out + 2 * i);
      if (few == 3) hn::StoreInterleaved3(load(0), load(1), load(2), d, out + 3 * i);
      if (few == 4) hn::StoreInterleaved4(load(0), load(1), load(2), load(3), d, out + 4 * i);
      continue;
    }
    if (few == 1) return 0;
    if (few == 2) hn::LoadInterleaved2(d, in + 2 * i, v[0], v[1]);
    if (few == 3) hn::LoadInterleaved3(d, in + 3 * i, v[0], v[1], v[2]);
    if (few == 4) hn::LoadInterleaved4(d, in + 4 * i, v[0], v[1], v[2], v[3]);
    for (std::size_t k = 0; k < few; ++k) hn::StoreU(v[k], d, out + static_cast<std::ptrdiff_t>(k) * out_stride + i);
  }
  return few == 1 ? 0 : whole;
}

template <class T>
[[gnu::flatten]] void transpose(const Rows& rows, void* output, std::ptrdiff_t out_stride, bool prefetches) {
  const hn::CappedTag<T, 16> d;
  constexpr auto lanes = static_cast<std::ptrdiff_t>(hn::MaxLanes(d));
  const Rows r = rows;
  const T* const in = static_cast<const T*>(r.data);
  T* const out = static_cast<T*>(output);
  const auto height = static_cast<std::ptrdiff_t>(r.count);
  const auto width = static_cast<std::ptrdiff_t>(r.length);
  if (height < lanes || width < lanes) {
    const auto done = static_cast<std::ptrdiff_t>(transpose_few(r, in, out, out_stride));
    for (std::ptrdiff_t column = width <= 4 ? 0 : done; column < width; ++column) {
      for (std::ptrdiff_t row = width <= 4 ? done : 0; row < height; ++row)
        out[row * out_stride + column] = in[row + column * r.stride];
    }
    return;
  }
  // The last square of each side overlaps the one before it.
  for (std::ptrdiff_t left = 0; left < width; left += lanes) {
    for (std::ptrdiff_t top = 0; top < height; top += lanes) {
      const std::ptrdiff_t row = HWY_MIN(top, height - lanes);
      const std::ptrdiff_t column = HWY_MIN(left, width - lanes);
      hn::Vec<decltype(d)> square[lanes];
#pragma GCC unroll 16
      for (std::ptrdiff_t i = 0; i < lanes; ++i) square[i] = hn::LoadU(d, in + row + (column + i) * r.stride);
      if (prefetches) {
#pragma GCC unroll 16
        for (std::ptrdiff_t i = 0; i < lanes; ++i) prefetch(in + row + (column + i) * r.stride, height * sizeof(T));
      }
      interleave<lanes>(d, square);
#pragma GCC unroll 16
      for (std::ptrdiff_t i = 0; i < lanes; ++i) hn::StoreU(square[i], d, out + (row + i) * out_stride + column);
    }
  }
}

template <class T>
[[gnu::flatten]] void copy(const Rows& rows, const Destination& given) {
  const Destination destination = given;
  // From here on, the C library's copy avoids reading the lines that it overwrites.
  constexpr std::size_t long_bytes = 2048;
  const hn::ScalableTag<T> d;
  constexpr std::size_t lanes = hn::MaxLanes(d);
  const Rows r = rows;
  const T* from = static_cast<const T*>(r.data);
  T* out = static_cast<T*>(destination.data);
  for (std::size_t row = 0; row < r.count; ++row, from += r.row_stride, out += destination.row_step) {
    if (r.stride == 1 && !destination.stream && r.length * sizeof(T) >= long_bytes) {
      std::memcpy(out, from, r.length * sizeof(T));
      continue;
    }
    const auto first = hn::Set(d, *from);
    const auto copy_part = [&](std::size_t i, std::size_t count) {
      if (count > 0) hn::StoreN(r.stride == 0 ? first : hn::LoadN(d, from + i, count), d, out + i, count);
    };
    std::size_t i = HWY_MIN((0 - reinterpret_cast<std::uintptr_t>(out)) / sizeof(T) % lanes, r.length);
    copy_part(0, i);
    for (; i + lanes <= r.length; i += lanes) {
      if (destination.stream) prefetch_after(from + i * r.stride);
      const auto x = r.stride == 0 ? first : hn::LoadU(d, from + i);
      destination.stream ? hn::Stream(x, d, out + i) : hn::StoreU(x, d, out + i);
    }
    copy_part(i, r.length - i);
  }
}

template <class... T>
void add_for_sizes(KernelTable& table) {
  ((table.gathers[std::countr_zero(sizeof(T))] = gather<T>), ...);
  ((table.copies[std::countr_zero(sizeof(T))] = copy<T>), ...);
  ((table.transposes[std::countr_zero(sizeof(T))] = transpose<T>), ...);
}

std::uint32_t read(const void* input, std::size_t bytes) {
  using V = Vec<std::uint32_t>;
  const auto* in = static_cast<const std::uint32_t*>(input);
  V sum = 0;
  for (std::size_t i = 0; i < bytes / 4; i += 16) {
    prefetch_after(in + i);
    for (std::size_t lane = 0; lane < 16; lane += V::lanes) sum = sum + V::load(in + i + lane);
  }
  return hn::ReduceSum(V::d, sum.raw);
}

}  // namespace

void add_kernels(KernelTable& table) {
  add_formulas(table);
  add_folds(table);
  add_folded_formulas(table);
  add_conversions(table);
  add_indexed(table);
  add_scans(table);
  table.products = &product_kernels();
  add_for_sizes<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(table);
  table.finish_streaming = [] { hwy::FlushStream(); };
  table.read = read;
}

}  // namespace opkiln::cpu::OPKILN_SIMD
