#pragma once

#include <optional>
#include <string>

#include "check/case.hpp"

namespace opkiln::check {

// Compares dense host tensors of one type and shape. If any element misses, says how many do, and shows the first and
// the worst. An infinity matches only itself, and NaN only NaN, if that is allowed.
std::optional<std::string> describe_mismatch(const Tensor& got, const Tensor& expected, const Tolerance& tolerance);

}  // namespace opkiln::check
