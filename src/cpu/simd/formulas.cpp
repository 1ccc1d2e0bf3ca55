#include "cpu/simd/formulas.hpp"

#include "formula/boxes.hpp"
#include "formula/logic.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

void add_formulas(KernelTable& table) {
  FormulaCollector collector{table};
  formula::define_logic(collector);
  formula::define_boxes(collector);
  add_normalization(collector);
  add_arithmetic(collector);
  add_exponentials(collector);
  add_trigonometry(collector);
  add_hyperbolics(collector);
  add_powers(collector);
  add_gaussians(collector);
  add_quantization(collector);
  add_activations(collector);
  add_converting_formulas(table);
}

}  // namespace opkiln::cpu::OPKILN_SIMD
