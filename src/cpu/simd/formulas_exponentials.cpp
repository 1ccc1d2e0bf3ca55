#include "cpu/simd/formulas.hpp"
#include "formula/exponential.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

void add_exponentials(FormulaCollector collector) { formula::define_exponentials(collector); }

}  // namespace opkiln::cpu::OPKILN_SIMD
