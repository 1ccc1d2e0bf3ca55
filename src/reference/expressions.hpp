// What each formula and fold means, in float64 and exact integers. Shares no code with src/formula.
#pragma once

#include <span>
#include <string_view>

#include "core/number.hpp"

namespace opkiln::reference {

// `lane` is the type of the arguments. A float result is left unrounded, and an integer one is wrapped by the caller.
using Expression = Number (*)(const Number* arguments, DType lane);
Expression expression_named(std::string_view name);

using FoldExpression = Number (*)(std::span<const Number> elements, double parameter, DType lane);
FoldExpression fold_named(std::string_view name);

}  // namespace opkiln::reference
