// The vocabulary of formula/vocabulary.hpp on Highway vectors.
#pragma once

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <cmath>

#include "cpu/kernels.hpp"
#include "formula/vocabulary.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::CappedTag<T, max_lanes * 4 / sizeof(T)>;

// One type serves every lane type of a width, so that a test of the bits can select among floats.
template <std::size_t Bytes>
struct LaneMask {
  using D = Tag<hwy::SignedFromSize<Bytes>>;
  hn::Mask<D> raw;

  friend LaneMask operator&&(LaneMask a, LaneMask b) { return {hn::And(a.raw, b.raw)}; }
  friend LaneMask operator||(LaneMask a, LaneMask b) { return {hn::Or(a.raw, b.raw)}; }
  friend LaneMask operator!(LaneMask a) { return {hn::Not(a.raw)}; }
};

template <class T>
struct Vec {
  using Lane = T;
  using Mask = LaneMask<sizeof(T)>;
  template <class Other>
  using With = Vec<Other>;

  static constexpr Tag<T> d{};
  static constexpr std::size_t lanes = hn::MaxLanes(d);
  static constexpr bool real = std::is_floating_point_v<T>;
  static constexpr bool fuses = HWY_NATIVE_FMA;
  static constexpr bool rounds_correctly = true;
  static constexpr bool max_keeps_second_nan = HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2;

  hn::Vec<Tag<T>> raw;

  Vec() = default;
  Vec(hn::Vec<Tag<T>> vector) : raw(vector) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Vec(Number number) : raw(hn::Set(d, static_cast<T>(number))) {}

  static Vec load(const T* from) { return hn::LoadU(d, from); }
  // The first `count` lanes, and zeros after them.
  static Vec load(const T* from, std::size_t count) { return hn::LoadN(d, from, count); }
  void store(T* to) const { hn::StoreU(raw, d, to); }
  void store(T* to, std::size_t count) const { hn::StoreN(raw, d, to, count); }

  static Mask mask(hn::Mask<Tag<T>> own) { return {hn::RebindMask(typename Mask::D(), own)}; }
  static Mask first(std::size_t count) { return mask(hn::FirstN(d, count)); }

  template <class Other>
  Vec<Other> reinterpret() const {
    return hn::BitCast(Tag<Other>(), raw);
  }
  template <class Other>
  Vec<Other> convert() const {
    if constexpr (real) {
      return hn::ConvertInRangeTo(Tag<Other>(), raw);
    } else {
      return hn::ConvertTo(Tag<Other>(), raw);
    }
  }

  friend Vec operator+(Vec a, Vec b) { return hn::Add(a.raw, b.raw); }
  friend Vec operator-(Vec a, Vec b) { return hn::Sub(a.raw, b.raw); }
  friend Vec operator*(Vec a, Vec b) { return hn::Mul(a.raw, b.raw); }
  friend Vec operator/(Vec a, Vec b) {
    if constexpr (real) {
      return hn::Div(a.raw, b.raw);
    } else if constexpr (sizeof(T) == 4) {
      // A float64 quotient of 32-bit integers never rounds up to the next whole number.
      const hn::Half<Tag<T>> half;
      const hn::Rebind<double, decltype(half)> wide;
      const auto quotient = [&](auto x, auto y) {
        return hn::DemoteInRangeTo(half, hn::Div(hn::PromoteTo(wide, x), hn::PromoteTo(wide, y)));
      };
      return hn::Combine(d, quotient(hn::UpperHalf(half, a.raw), hn::UpperHalf(half, b.raw)),
                         quotient(hn::LowerHalf(half, a.raw), hn::LowerHalf(half, b.raw)));
    } else {
      return each_lane([](T x, T y) { return x / y; }, a, b);
    }
  }
  friend Vec operator-(Vec a) {
    if constexpr (real) {
      return hn::Neg(a.raw);
    } else {
      return 0 - a;
    }
  }

  friend Vec operator&(Vec a, Vec b) { return hn::And(a.raw, b.raw); }
  friend Vec operator|(Vec a, Vec b) { return hn::Or(a.raw, b.raw); }
  friend Vec operator^(Vec a, Vec b) { return hn::Xor(a.raw, b.raw); }
  friend Vec operator~(Vec a) { return hn::Not(a.raw); }
  friend Vec operator<<(Vec a, Vec b) { return hn::Shl(a.raw, b.raw); }
  friend Vec operator>>(Vec a, Vec b) { return hn::Shr(a.raw, b.raw); }
  friend Vec operator<<(Vec a, int b) { return hn::ShiftLeftSame(a.raw, b); }
  friend Vec operator>>(Vec a, int b) { return hn::ShiftRightSame(a.raw, b); }

  friend Mask operator==(Vec a, Vec b) { return mask(hn::Eq(a.raw, b.raw)); }
  friend Mask operator!=(Vec a, Vec b) { return !(a == b); }
  friend Mask operator<(Vec a, Vec b) { return mask(hn::Lt(a.raw, b.raw)); }
  friend Mask operator<=(Vec a, Vec b) { return mask(hn::Le(a.raw, b.raw)); }
  friend Mask operator>(Vec a, Vec b) { return b < a; }
  friend Mask operator>=(Vec a, Vec b) { return b <= a; }

  friend Vec select(Mask m, Vec yes, Vec no) { return hn::IfThenElse(hn::RebindMask(d, m.raw), yes.raw, no.raw); }
  friend Vec min(Vec a, Vec b) { return hn::Min(a.raw, b.raw); }
  friend Vec max(Vec a, Vec b) { return hn::Max(a.raw, b.raw); }
  friend Vec abs(Vec a) {
    if constexpr (std::is_unsigned_v<T>) {
      return a;
    } else {
      return hn::Abs(a.raw);
    }
  }

  friend Vec fma(Vec a, Vec b, Vec c) { return hn::MulAdd(a.raw, b.raw, c.raw); }
  friend Vec sqrt(Vec a) { return hn::Sqrt(a.raw); }
  friend Vec rsqrt(Vec a) { return 1 / sqrt(a); }
  friend Vec round(Vec a) { return hn::Round(a.raw); }
  friend Vec floor(Vec a) { return hn::Floor(a.raw); }
  friend Vec trunc(Vec a) { return hn::Trunc(a.raw); }
  friend Vec opaque(Vec a) { return a; }
  friend Vec multiply_high(Vec a, Vec b) { return hn::MulHigh(a.raw, b.raw); }
  friend Vec fmod(Vec a, Vec b) {
    return each_lane([](T x, T y) { return std::fmod(x, y); }, a, b);
  }

  friend Vec wrapping_power(Vec base, Vec exponent) {
    Vec result = 1;
    for (auto rest = formula::as_unsigned(exponent); !hn::AllFalse(typename Mask::D(), (rest != 0).raw);
         rest = rest >> 1) {
      result = select((rest & 1) == 0, result, result * base);
      base = base * base;
    }
    return result;
  }

  template <class Function, class... Others>
  friend Vec each_lane(Function function, Vec first, Others... others) {
    std::array<T, lanes> results = first.spilled();
    [&](const auto&... rest) {
      for (std::size_t i = 0; i < lanes; ++i) results[i] = function(results[i], rest[i]...);
    }(others.spilled()...);
    return load(results.data());
  }

  std::array<T, lanes> spilled() const {
    std::array<T, lanes> elements;
    store(elements.data());
    return elements;
  }

  template <std::size_t Count, class Slow>
  static std::array<Vec, Count> patch(Mask rare, std::array<Vec, Count> usual, const Slow& slow) {
    if (HWY_LIKELY(hn::AllFalse(typename Mask::D(), rare.raw))) return usual;
    return select_each(rare, slow(), usual);
  }

  template <std::size_t Count>
  static std::array<Vec, Count> select_each(Mask m, std::array<Vec, Count> yes, std::array<Vec, Count> no) {
    return [&]<std::size_t... K>(std::index_sequence<K...>) {
      return std::array<Vec, Count>{select(m, yes[K], no[K])...};
    }(std::make_index_sequence<Count>());
  }
};

// Calls body(i) for each i below Count, as a constant.
template <std::size_t Count, class Body>
HWY_INLINE void unrolled(const Body& body) {
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    (body(std::integral_constant<std::size_t, I>()), ...);
  }(std::make_index_sequence<Count>());
}

inline void prefetch_after(const void* address) { prefetch(address, prefetch_distance); }

void add_formulas(KernelTable& table);
void add_folds(KernelTable& table);
void add_folded_formulas(KernelTable& table);
void add_conversions(KernelTable& table);
void add_indexed(KernelTable& table);
void add_scans(KernelTable& table);
const ProductKernels& product_kernels();

}  // namespace opkiln::cpu::OPKILN_SIMD
