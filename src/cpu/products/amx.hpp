#pragma once

#include "cpu/products/kernels.hpp"

namespace opkiln::cpu {

// Only for x86-64 Linux. Where the CPU has Intel's AMX and Linux allows its use, has `kernels` multiply bytes with it.
// That asks once for permission, after which the process's signal stacks have to be large enough for its registers.
void use_amx(ProductKernels& kernels);

}  // namespace opkiln::cpu
