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
  table.stream_copy = stream_copy;
  table.finish_streaming = [] { hwy::FlushStream(); };
  table.read = read;
}

}  // namespace opkiln::cpu::OPKILN_SIMD
