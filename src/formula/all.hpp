#pragma once

#include "formula/activations.hpp"
#include "formula/arithmetic.hpp"
#include "formula/boxes.hpp"
#include "formula/gaussian.hpp"
#include "formula/hyperbolic.hpp"
#include "formula/logic.hpp"
#include "formula/normalization.hpp"
#include "formula/power.hpp"
#include "formula/quantization.hpp"
#include "formula/trigonometric.hpp"

namespace opkiln::formula {

// Hands every elementwise formula to a back end, through table.define(name, lanes, generic lambda).
template <class Table>
void define_formulas(Table& table) {
  define_arithmetic(table);
  define_logic(table);
  define_boxes(table);
  define_normalization(table);
  define_exponentials(table);
  define_trigonometry(table);
  define_hyperbolics(table);
  define_powers(table);
  define_gaussians(table);
  define_quantization(table);
  define_activations(table);
}

}  // namespace opkiln::formula
