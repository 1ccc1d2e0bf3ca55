#include "cpu/simd/formulas.hpp"
#include "formula/activations.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

void add_activations(FormulaCollector collector) { formula::define_activations(collector); }

}  // namespace opkiln::cpu::OPKILN_SIMD
