// Block conversions between element types, by the rules of opkiln::convert.
#include "core/number.hpp"
#include "cpu/simd/vec.hpp"
#include "formula/short_floats.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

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
constexpr bool hardware_float16 = HWY_ARCH_ARM_A64 || (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2);

template <class T, class V>
using TagLike = hn::Rebind<T, hn::DFromV<V>>;

// Widening keeps the value, and narrowing wraps.
template <class To, class V>
auto resize_integer(V x) {
  using From = hn::TFromV<V>;
  const TagLike<To, V> d;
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
  } else {
    if constexpr (std::is_integral_v<To>) x = hn::IfThenZeroElse(hn::IsNaN(x), x);
    if constexpr (sizeof(To) < 4) {
      using Range = std::numeric_limits<To>;
      const V clamped = hn::Clamp(x, hn::Set(from, Range::min()), hn::Set(from, Range::max()));
      if constexpr (sizeof(From) == 4) {
        return hn::DemoteTo(d, hn::ConvertInRangeTo(TagLike<std::int32_t, V>(), clamped));
      } else {
        return hn::DemoteTo(d, hn::DemoteInRangeTo(TagLike<std::int32_t, V>(), clamped));
      }
    } else if constexpr (sizeof(To) > sizeof(From)) {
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

template <class From, class To>
[[gnu::flatten]] void convert_block(const void* input, void* output, std::size_t count) {
  using In = typename From::Stored;
  using Out = typename To::Stored;
  using Wider = Tag<std::conditional_t<(sizeof(In) > sizeof(Out)), In, Out>>;
  const hn::Rebind<In, Wider> from;
  const hn::Rebind<Out, Wider> to;
  constexpr std::size_t lanes = hn::MaxLanes(Wider());
  const In* const in = static_cast<const In*>(input);
  Out* const out = static_cast<Out*>(output);
  std::size_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    prefetch_after(in + i);
    hn::StoreU(convert_vector<From, To>(hn::LoadU(from, in + i)), to, out + i);
  }
  if (i < count) hn::StoreN(convert_vector<From, To>(hn::LoadN(from, in + i, count - i)), to, out + i, count - i);
}

// Going through float32 would round twice, and no instruction set here does it in one step.
template <class To>
void narrow_doubles(const void* input, void* output, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) store_element(To::dtype, output, i, static_cast<const double*>(input)[i]);
}

template <class From, class To>
void add_conversion(KernelTable& table) {
  if constexpr (!std::is_same_v<From, To>) table.add(From::dtype, To::dtype, convert_block<From, To>);
}

template <class Lane, class... Narrow>
void add_to_and_from(KernelTable& table) {
  ((add_conversion<Lane, Narrow>(table), add_conversion<Narrow, Lane>(table)), ...);
}

template <class Lane, class... Others>
void add_lanes(KernelTable& table) {
  add_to_and_from<Plain<Lane>, Plain<Others>..., Plain<std::int8_t>, Plain<std::uint8_t>, Plain<std::int16_t>,
                  Plain<std::uint16_t>, Bool>(table);
  if constexpr (sizeof...(Others) > 0) add_lanes<Others...>(table);
}

}  // namespace

void add_conversions(KernelTable& table) {
  add_lanes<float, double, std::int32_t, std::uint32_t, std::int64_t, std::uint64_t>(table);
  add_to_and_from<Plain<float>, Float16, BFloat16>(table);
  table.add(DType::float64, DType::float16, narrow_doubles<Float16>);
  table.add(DType::float64, DType::bfloat16, narrow_doubles<BFloat16>);
}

}  // namespace opkiln::cpu::OPKILN_SIMD
