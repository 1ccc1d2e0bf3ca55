#include "cpu/simd/formulas.hpp"
#include "formula/hyperbolic.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

void add_hyperbolics(FormulaCollector collector) { formula::define_hyperbolics(collector); }

}  // namespace opkiln::cpu::OPKILN_SIMD
