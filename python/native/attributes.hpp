// Python objects as the values of attributes.
#pragma once

#include "interpreter.hpp"
#include "opkiln/operator.hpp"
#include "recent_plans.hpp"

namespace opkiln::python {

// Throws TypeError unless the value has the type that the rule asks for.
Attribute to_attribute(const Schema::AttributeRule& rule, nb::handle value);

// Describes Python's own numbers, strings and lists of them, and gives up on other values. Runs no Python code.
void add_attribute_to_key(nb::handle value, CallKey& key);

}  // namespace opkiln::python
