// Kernels that only move memory, and the entry point that collects all of a target's kernels.
#include <cstring>

#include "cpu/simd/vec.hpp"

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
      for (; i < r.length; ++i) out[i] = from[static_cast<std::ptrdiff_t>(i) * r.stride];
    }
  }
}

// Interleaves Count vectors, Count a power of two: each round zips vector i with vector i + Count / 2. With as many
// vectors as lanes, that transposes them.
template <std::size_t Count, class D>
void interleave(D d, hn::Vec<D>* vectors) {
#pragma GCC unroll 4
  for (std::size_t round = 1; round < Count; round *= 2) {
    hn::Vec<D> zipped[Count];
#pragma GCC unroll 8
    for (std::size_t i = 0; i < Count / 2; ++i) {
      zipped[2 * i] = hn::InterleaveWholeLower(d, vectors[i], vectors[i + Count / 2]);
      zipped[2 * i + 1] = hn::InterleaveWholeUpper(d, vectors[i], vectors[i + Count / 2]);
    }
#pragma GCC unroll 16
    for (std::size_t i = 0; i < Count; ++i) vectors[i] = zipped[i];
  }
}

// For 2 to 4 rows or columns that are dense on their side, as channels are in an image. Returns how many it did of
// the other kind.
template <class T>
std::size_t transpose_few(const Rows& r, const T* in, T* out, std::ptrdiff_t out_stride) {
  const hn::CappedTag<T, 32 / sizeof(T)> d;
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
[[gnu::flatten]] void transpose(const Rows& rows, void* output, std::ptrdiff_t out_stride) {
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
      interleave<lanes>(d, square);
#pragma GCC unroll 16
      for (std::ptrdiff_t i = 0; i < lanes; ++i) hn::StoreU(square[i], d, out + (row + i) * out_stride + column);
    }
  }
}

void stream_copy(const void* input, void* output, std::size_t bytes) {
  const Tag<std::uint8_t> d;
  constexpr std::size_t lanes = hn::MaxLanes(d);
  const auto* in = static_cast<const std::uint8_t*>(input);
  auto* out = static_cast<std::uint8_t*>(output);
  std::size_t i = HWY_MIN((0 - reinterpret_cast<std::uintptr_t>(out)) % lanes, bytes);
  if (i > 0) std::memmove(out, in, i);
  for (; i + lanes <= bytes; i += lanes) {
    prefetch_after(in + i);
    hn::Stream(hn::LoadU(d, in + i), d, out + i);
  }
  if (i < bytes) std::memmove(out + i, in + i, bytes - i);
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
  add_conversions(table);
  table.gathers[0] = gather<std::uint8_t>;
  table.gathers[1] = gather<std::uint16_t>;
  table.gathers[2] = gather<std::uint32_t>;
  table.gathers[3] = gather<std::uint64_t>;
  table.transposes[0] = transpose<std::uint8_t>;
  table.transposes[1] = transpose<std::uint16_t>;
  table.transposes[2] = transpose<std::uint32_t>;
  table.transposes[3] = transpose<std::uint64_t>;
  table.stream_copy = stream_copy;
  table.finish_streaming = [] { hwy::FlushStream(); };
  table.read = read;
}

}  // namespace opkiln::cpu::OPKILN_SIMD
