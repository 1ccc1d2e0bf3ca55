#pragma once

#include "cpu/kernels.hpp"
#include "graph/tape.hpp"

namespace opkiln::cpu {

// Drops the conversions that one of the converting formulas can do itself. Such a formula's step gets the types of
// that kernel, so the tape is afterwards fit only for the CPU. Returns each step's converting kernel, or null.
std::vector<FormulaKernel> absorb_conversions(Tape& tape, const KernelTable& kernels);

}  // namespace opkiln::cpu
