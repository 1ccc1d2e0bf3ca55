#pragma once

#include "cpu/kernel.hpp"

namespace opkiln::cpu {

// A kernel that reads the planes where they lie if there is one for this window, and otherwise `staged`. It also falls
// back on `staged` in a run whose maxima may have met a NaN.
std::unique_ptr<Kernel> with_planes(const Sliding& sliding, const Machine& machine, std::unique_ptr<Kernel> staged);

}  // namespace opkiln::cpu
