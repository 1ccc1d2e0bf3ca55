#include "cpu/simd/formulas.hpp"
#include "formula/power.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

void add_powers(FormulaCollector collector) { formula::define_powers(collector); }

}  // namespace opkiln::cpu::OPKILN_SIMD
