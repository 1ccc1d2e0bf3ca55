// Block conversions between element types, by the rules of opkiln::convert.
#include "cpu/simd/conversions.hpp"
#include "core/number.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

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
