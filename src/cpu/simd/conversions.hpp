// Conversions of a vector between element types, by the rules of opkiln::convert.
#pragma once

#include "cpu/simd/vec.hpp"
#include "formula/short_floats.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

// The element types that C++ lacks, by how they are stored.
struct Float16 {
  using Stored = std::uint16_t;
  static constexpr DType dtype = DType::float16;
};
struct BFloat16 {
  using Stored = std::uint16_t;
  static constexpr DType dtype = DType::bfloat16;
};
struct Bool {
  using Stored = std::uint8_t;
  static constexpr DType dtype = DType::boolean;
};
template <class T>
struct Plain {
  using Stored = T;
  static constexpr DType dtype = dtype_of<T>();
};

// Highway's own float16 conversions are exact where the hardware does them.
inline constexpr bool hardware_float16 = HWY_ARCH_ARM_A64 || (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2);

template <class T, class V>
using TagLike = hn::Rebind<T, hn::DFromV<V>>;

// Widening keeps the value, and narrowing wraps.
template <class To, class V>
auto resize_integer(V x) {
  using From = hn::TFromV<V>;
  const TagLike<To, V> d;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  // Highway takes two shuffles for this, which measured a tenth slower for QuantizeLinear.
  if constexpr (sizeof(V) == 64 && sizeof(From) == 4 && sizeof(To) == 1)
    return hn::Vec<decltype(d)>{_mm512_maskz_cvtepi32_epi8(0xFFFF, x.raw)};
#endif
  if constexpr (sizeof(To) > sizeof(From)) {
    using Wide = std::conditional_t<std::is_signed_v<From>, hwy::MakeSigned<To>, hwy::MakeUnsigned<To>>;
    return hn::BitCast(d, hn::PromoteTo(TagLike<Wide, V>(), x));
  } else if constexpr (sizeof(To) < sizeof(From)) {
    const auto bits = hn::BitCast(TagLike<hwy::MakeUnsigned<From>, V>(), x);
    return hn::BitCast(d, hn::TruncateTo(TagLike<hwy::MakeUnsigned<To>, V>(), bits));
  } else {
    return hn::BitCast(d, x);
  }
}

template <class To, class V>
auto convert_plain(V x) {
  using From = hn::TFromV<V>;
  const hn::DFromV<V> from;
  const TagLike<To, V> d;
  if constexpr (std::is_same_v<From, To>) {
    return x;
  } else if constexpr (std::is_integral_v<From> && std::is_integral_v<To>) {
    return resize_integer<To>(x);
  } else if constexpr (sizeof(From) < 4) {
    return convert_plain<To>(resize_integer<std::int32_t>(x));
  } else if constexpr (sizeof(To) < 4) {
    using Range = std::numeric_limits<To>;
    V clamped = hn::Min(x, hn::Set(from, Range::max()));
    if constexpr (Range::is_signed) {
      clamped = hn::IfThenZeroElse(hn::IsNaN(x), hn::Max(clamped, hn::Set(from, Range::min())));
    } else {
      clamped = hn::IfThenElseZero(hn::Gt(x, hn::Zero(from)), clamped);
    }
    if constexpr (sizeof(From) == 4) {
      return resize_integer<To>(hn::ConvertInRangeTo(TagLike<std::int32_t, V>(), clamped));
    } else {
      return resize_integer<To>(hn::DemoteInRangeTo(TagLike<std::int32_t, V>(), clamped));
    }
  } else {
    if constexpr (std::is_integral_v<To>) x = hn::IfThenZeroElse(hn::IsNaN(x), x);
    if constexpr (sizeof(To) > sizeof(From)) {
      return hn::PromoteTo(d, x);
    } else if constexpr (sizeof(To) < sizeof(From)) {
      return hn::DemoteTo(d, x);
    } else {
      return hn::ConvertTo(d, x);
    }
  }
}

template <class From, class To, class V>
auto convert_vector(V x) {
  const hn::DFromV<V> d;
  using Stored = typename To::Stored;
  if constexpr (std::is_same_v<From, Float16> && hardware_float16) {
    return hn::PromoteTo(Tag<float>(), hn::BitCast(TagLike<hwy::float16_t, V>(), x));
  } else if constexpr (std::is_same_v<From, Float16>) {
    return formula::decode_float16(Vec<std::int32_t>(resize_integer<std::int32_t>(x))).raw;
  } else if constexpr (std::is_same_v<From, BFloat16>) {
    return formula::decode_bfloat16(Vec<std::int32_t>(resize_integer<std::int32_t>(x))).raw;
  } else if constexpr (std::is_same_v<To, Float16> && hardware_float16) {
    return hn::BitCast(TagLike<Stored, V>(), hn::DemoteTo(TagLike<hwy::float16_t, V>(), x));
  } else if constexpr (std::is_same_v<To, Float16>) {
    return resize_integer<Stored>(formula::encode_float16(Vec<float>(x)).raw);
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return resize_integer<Stored>(formula::encode_bfloat16(Vec<float>(x)).raw);
  } else if constexpr (std::is_same_v<From, Bool> || std::is_same_v<To, Bool>) {
    const hn::RebindToUnsigned<decltype(d)> du;
    return convert_plain<Stored>(hn::IfThenZeroElse(hn::RebindMask(du, hn::Eq(x, hn::Zero(d))), hn::Set(du, 1)));
  } else {
    return convert_plain<Stored>(x);
  }
}

// A vector of T from elements that are stored as `Type`, or its first `count` lanes and zeros.
template <class T, class Type>
Vec<T> load_as(const typename Type::Stored* from) {
  return convert_vector<Type, Plain<T>>(hn::LoadU(hn::Rebind<typename Type::Stored, Tag<T>>(), from));
}
template <class T, class Type>
Vec<T> load_as(const typename Type::Stored* from, std::size_t count) {
  return convert_vector<Type, Plain<T>>(hn::LoadN(hn::Rebind<typename Type::Stored, Tag<T>>(), from, count));
}

}  // namespace opkiln::cpu::OPKILN_SIMD
