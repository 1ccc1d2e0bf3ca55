// Rewrites of a tape for kernels that do several of its steps at once. The tape is afterwards fit only for the CPU.
#pragma once

#include "cpu/kernels.hpp"
#include "graph/tape.hpp"

namespace opkiln::cpu {

// Drops the conversions that one of the converting formulas can do itself, whose step gets the types of that kernel.
// Returns each step's converting kernel, or null.
std::vector<FormulaKernel> absorb_conversions(Tape& tape, const KernelTable& kernels);

// A formula with no name. It ends a tape whose user takes its arguments.
Step open_step(DType dtype, std::vector<int> arguments);

// If a folded formula can do the tape's last step, opens that step and returns the kernel.
RowFolder absorb_into_fold(Tape& tape, std::string_view fold, const KernelTable& kernels);

}  // namespace opkiln::cpu
