// Checking indices, and loading at them.
#include "cpu/simd/conversions.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

template <class From, class To>
[[gnu::flatten]] bool check_indices(const void* indices, std::size_t count, std::int64_t size, void* output) {
  using V = Vec<From>;
  const hn::Rebind<To, Tag<From>> d;
  const auto* const in = static_cast<const From*>(indices);
  To* const out = static_cast<To*>(output);
  V signs = 0;
  const auto checked = [&](V given) {
    const V index = select(given < 0, given + size, given);
    signs = signs | index | (size - 1 - index);
    return resize_integer<To>(index.raw);
  };
  std::size_t i = 0;
  for (; i + V::lanes <= count; i += V::lanes) {
    prefetch_after(in + i);
    hn::StoreU(checked(V::load(in + i)), d, out + i);
  }
  if (i < count) hn::StoreN(checked(V::load(in + i, count - i)), d, out + i, count - i);
  return hn::AllFalse(V::d, hn::IsNegative(signs.raw));
}

// Elements that lie close together, as in resampling, are picked out of two vectors. The others are loaded one by
// one, since hardware gathers measure no faster.
[[gnu::flatten]] void load_displaced_words(const void* words, std::uint32_t last, std::uint32_t start,
                                           std::uint32_t stride, const std::int32_t* shifts, std::size_t count,
                                           void* output) {
  using V = Vec<std::uint32_t>;
  constexpr std::size_t lanes = V::lanes;
  const auto* const table = static_cast<const std::uint32_t*>(words);
  const auto* const own = reinterpret_cast<const std::uint32_t*>(shifts);
  auto* const out = static_cast<std::uint32_t*>(output);
  const V steps = V(hn::Iota(V::d, 0)) * stride;
  std::size_t i = 0;
  for (; i + lanes <= count; i += lanes, start += lanes * stride) {
    const V places = V::load(own + i) + steps + start;
    const std::uint32_t first = start + own[i];
    const V near = places - first;
    if (std::size_t{first} + 2 * lanes - 1 <= last && hn::AllTrue(V::d, hn::Lt(near.raw, V(2 * lanes).raw))) {
      prefetch_after(table + first);
      V(hn::TwoTablesLookupLanes(V::d, V::load(table + first).raw, V::load(table + first + lanes).raw,
                                 hn::IndicesFromVec(V::d, near.raw)))
          .store(out + i);
    } else if (stride == 0 && hn::AllTrue(V::d, hn::Le(places.raw, V(last).raw))) {
#pragma GCC unroll 16
      for (std::size_t k = 0; k < lanes; ++k) out[i + k] = table[start + own[i + k]];
    } else {
      V(hn::GatherIndex(V::d, table, formula::to_bits(min(places, last)).raw)).store(out + i);
    }
  }
  for (; i < count; ++i, start += stride) out[i] = table[HWY_MIN(start + own[i], last)];
}

}  // namespace

void add_indexed(KernelTable& table) {
  table.load_displaced_words = load_displaced_words;
  table.index_checks[0] = check_indices<std::int32_t, std::int32_t>;
  table.index_checks[1] = check_indices<std::int64_t, std::int32_t>;
  table.index_checks[2] = check_indices<std::int64_t, std::int64_t>;
}

}  // namespace opkiln::cpu::OPKILN_SIMD
