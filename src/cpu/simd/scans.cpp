// The inner loops of running sums and products.
#include "cpu/simd/vec.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

template <class T, std::size_t Distance = 1>
Vec<T> running_sums_within(Vec<T> x) {
  if constexpr (Distance >= Vec<T>::lanes) {
    return x;
  } else {
    return running_sums_within<T, 2 * Distance>(x + Vec<T>(hn::SlideUpLanes(x.d, x.raw, Distance)));
  }
}

template <class T>
[[gnu::flatten]] void add_along(const void* input, std::size_t count, const void* carry, void* total, void* output) {
  using V = Vec<T>;
  const T* const in = static_cast<const T*>(input);
  T* const out = static_cast<T*>(output);
  const V before = *static_cast<const T*>(carry);
  V sum = 0;
  const auto advanced = [&](V x) {
    const V within = running_sums_within(x);
    const V y = before + (sum + within);
    sum = sum + V(hn::BroadcastLane<V::lanes - 1>(within.raw));
    return y;
  };
  std::size_t i = 0;
  for (; i + V::lanes <= count; i += V::lanes) {
    prefetch_after(in + i);
    prefetch_after(out + i);
    advanced(V::load(in + i)).store(out + i);
  }
  if (i < count) advanced(V::load(in + i, count - i)).store(out + i, count - i);
  *static_cast<T*>(total) = hn::GetLane(sum.raw);
}

template <class T>
[[gnu::flatten]] void step(const void* input, std::size_t count, void* all_carries, void* all_sums, bool exclusive,
                           void* output) {
  using V = Vec<T>;
  const auto advance = [&](std::size_t i, auto... rest) {
    const V x = V::load(static_cast<const T*>(input) + i, rest...);
    T* const carries = static_cast<T*>(all_carries) + i;
    T* const state = all_sums != nullptr ? static_cast<T*>(all_sums) + i : carries;
    const V before = V::load(state, rest...);
    const V after = all_sums != nullptr ? before + x : before * x;
    after.store(state, rest...);
    const V y = exclusive ? before : after;
    (all_sums != nullptr ? V::load(carries, rest...) + y : y).store(static_cast<T*>(output) + i, rest...);
  };
  std::size_t i = 0;
  for (; i + V::lanes <= count; i += V::lanes) advance(i);
  if (i < count) advance(i, count - i);
}

template <class... T>
void add_for(KernelTable& table) {
  (table.add(dtype_of<T>(), ScanKernels{add_along<T>, step<T>}), ...);
}

}  // namespace

// Signed integers wrap as the unsigned do.
void add_scans(KernelTable& table) { add_for<float, double, std::uint32_t, std::uint64_t>(table); }

}  // namespace opkiln::cpu::OPKILN_SIMD
