// The few formulas that are also compiled together with their conversions: those so cheap that a pass over the block
// to widen or narrow would cost as much again.
#include "cpu/simd/formulas.hpp"
#include "formula/arithmetic.hpp"
#include "formula/logic.hpp"
#include "formula/quantization.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

template <class T, class Result, class... Types, class Formula>
void add(KernelTable& table, std::string_view name, Formula /*formula*/) {
  table.add({signature_of<T, Result, Types...>(name), run_formula<T, Result, ComputedFrom<Formula, T, Types...>>});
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
  add<float, Byte, Plain<std::int32_t>, Real, Real>(table, "requantize",
                                                    [](auto... x) { return formula::requantize(x...); });
  add<float, Real, Byte, Real, Real>(table, "dequantize", dequantize);
}

// The first that fits is taken, so those that convert most come first.
template <class Formula>
void add_for_float16(KernelTable& table, std::string_view name, Formula formula) {
  using Real = Plain<float>;
  add<float, Float16, Float16, Float16>(table, name, formula);
  add<float, Float16, Float16, Real>(table, name, formula);
  add<float, Float16, Real, Real>(table, name, formula);
  add<float, Real, Float16, Real>(table, name, formula);
}

}  // namespace

void add_converting_formulas(KernelTable& table) {
  add_choices<float>(table);
  add_choices<std::int32_t>(table);
  add_choices<std::int64_t>(table);
  add_quantizers<Plain<std::int8_t>>(table);
  add_quantizers<Plain<std::uint8_t>>(table);
  add_for_float16(table, "add", [](auto a, auto b) { return a + b; });
  add_for_float16(table, "subtract", [](auto a, auto b) { return a - b; });
  add_for_float16(table, "multiply", [](auto a, auto b) { return a * b; });
  using Real = Plain<float>;
  add<float, Float16, Float16, Real, Real, Real, Real>(table, "standardize",
                                                       [](auto... x) { return formula::standardize(x...); });
}

}  // namespace opkiln::cpu::OPKILN_SIMD
