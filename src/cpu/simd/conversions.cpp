// Block conversions between element types, by the rules of opkiln::convert.
#include "core/number.hpp"
#include "cpu/simd/formulas.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

// Going through float32 would round twice, and no instruction set here does it in one step.
template <class To>
void narrow_doubles(const Source* from, const Pass& pass) {
  for (std::ptrdiff_t row = 0; row < static_cast<std::ptrdiff_t>(pass.rows); ++row) {
    const double* const in = static_cast<const double*>(from->data) + row * from->row_step;
    auto* const out = static_cast<typename To::Stored*>(pass.out.data) + row * pass.out.row_step;
    for (std::size_t i = 0; i < pass.length; ++i) store_element(To::dtype, out, i, in[i & from->mask]);
  }
}

template <class From, class To>
void add_conversion(KernelTable& table) {
  using In = typename From::Stored;
  using Wider = std::conditional_t<(sizeof(In) < sizeof(typename To::Stored)), typename To::Stored, In>;
  if constexpr (!std::is_same_v<From, To>)
    table.add(From::dtype, To::dtype, run_formula<Wider, To, ComputedFrom<Unchanged, Wider, From>>);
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
