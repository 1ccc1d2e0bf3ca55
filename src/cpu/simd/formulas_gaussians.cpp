#include "cpu/simd/formulas.hpp"
#include "formula/gaussian.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

void add_gaussians(FormulaCollector collector) { formula::define_gaussians(collector); }

}  // namespace opkiln::cpu::OPKILN_SIMD
