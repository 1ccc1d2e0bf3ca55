#pragma once

#include "cpu/kernel.hpp"

namespace opkiln::cpu {

// A kernel by Winograd's method if that suits the convolution, and otherwise `direct`. It also falls back on `direct`
// in a run whose results are not all finite, since the method spreads a NaN or an infinity over its whole tile.
std::unique_ptr<Kernel> with_winograd(const Product& product, const Machine& machine, std::unique_ptr<Kernel> direct);

}  // namespace opkiln::cpu
