// One call of a function in opkiln.ops, from its arguments to its result.
#pragma once

#include "arguments.hpp"

namespace opkiln::python {

nb::object call(const OperatorFunction& function, Arguments& arguments);

}  // namespace opkiln::python
