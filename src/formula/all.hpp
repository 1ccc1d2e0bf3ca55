#pragma once

#include "formula/activations.hpp"
#include "formula/arithmetic.hpp"

namespace opkiln::formula {

// Hands every elementwise formula to a back end, through table.define(name, lanes, generic lambda).
template <class Table>
void define_formulas(Table& table) {
  define_arithmetic(table);
  define_activations(table);
}

}  // namespace opkiln::formula
