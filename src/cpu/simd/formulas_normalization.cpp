#include "cpu/simd/formulas.hpp"
#include "formula/normalization.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

void add_normalization(FormulaCollector collector) { formula::define_normalization(collector); }

}  // namespace opkiln::cpu::OPKILN_SIMD
