// What the primitives that depend on the order of their elements mean.
#pragma once

#include "graph/graph.hpp"

namespace opkiln::reference {

// A formula of two arguments. An integer result wraps, and a float is left unrounded.
Number combined(std::string_view formula, DType lane, Number a, Number b);

// Each takes the primitive's elements and gives its output.
std::vector<Number> scanned(const Scan& scan, std::vector<Number> elements);
std::vector<std::int64_t> sorted(const Sort& sort, std::vector<Number> elements);

}  // namespace opkiln::reference
