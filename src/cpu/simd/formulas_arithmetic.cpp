#include "cpu/simd/formulas.hpp"
#include "formula/arithmetic.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

void add_arithmetic(FormulaCollector collector) { formula::define_arithmetic(collector); }

}  // namespace opkiln::cpu::OPKILN_SIMD
