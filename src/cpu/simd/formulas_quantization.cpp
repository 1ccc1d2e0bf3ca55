#include "cpu/simd/formulas.hpp"
#include "formula/quantization.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

void add_quantization(FormulaCollector collector) { formula::define_quantization(collector); }

}  // namespace opkiln::cpu::OPKILN_SIMD
