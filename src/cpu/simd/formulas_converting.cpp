// The few formulas that are also compiled together with their conversions: those so cheap that a pass over the block
// to widen or narrow a byte would cost as much again.
#include "cpu/simd/formulas.hpp"
#include "formula/logic.hpp"
#include "formula/quantization.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

template <class T, class Result, class... Types, class Formula>
void add(KernelTable& table, std::string_view name, Formula /*formula*/) {
  static constexpr DType types[] = {Types::dtype...};
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    table.add({name, dtype_of<T>(), types, Result::dtype, run_formula<Formula, T, Result, Argument<I, Types, T>...>});
  }(std::index_sequence_for<Types...>());
}

template <class T>
void add_choices(KernelTable& table) {
  using Lane = Plain<T>;
  add<T, Bool, Lane, Lane>(table, "equal", []<class V>(V a, V b) { return formula::truth<V>(a == b); });
  add<T, Bool, Lane, Lane>(table, "less", []<class V>(V a, V b) { return formula::truth<V>(a < b); });
  add<T, Bool, Lane, Lane>(table, "less_equal", []<class V>(V a, V b) { return formula::truth<V>(a <= b); });
  add<T, Lane, Bool, Lane, Lane>(table, "where", [](auto... x) { return formula::where(x...); });
}

// The zero point arrives as a float, since it is converted once for many positions.
template <class Byte>
void add_quantizers(KernelTable& table) {
  using Real = Plain<float>;
  const auto quantize = [](auto... x) { return formula::quantize(x...); };
  const auto dequantize = [](auto... x) { return formula::dequantize(x...); };
  add<float, Byte, Real, Real, Real>(table, "quantize", quantize);
  add<float, Real, Byte, Real, Real>(table, "dequantize", dequantize);
}

}  // namespace

void add_converting_formulas(KernelTable& table) {
  add_choices<float>(table);
  add_choices<std::int32_t>(table);
  add_choices<std::int64_t>(table);
  add_quantizers<Plain<std::int8_t>>(table);
  add_quantizers<Plain<std::uint8_t>>(table);
}

}  // namespace opkiln::cpu::OPKILN_SIMD
