#include "cpu/simd/formulas.hpp"
#include "formula/trigonometric.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

void add_trigonometry(FormulaCollector collector) { formula::define_trigonometry(collector); }

}  // namespace opkiln::cpu::OPKILN_SIMD
