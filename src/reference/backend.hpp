#pragma once

#include "graph/backend.hpp"

namespace opkiln::reference {

// Primitives as plain loops in float64 and exact integers: the oracle for the other back ends. Results are rounded only
// where they are converted to a narrower type than their lane's, or stored in an output.
std::shared_ptr<Backend> make_backend();

}  // namespace opkiln::reference
