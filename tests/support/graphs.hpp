#pragma once

#include <functional>

#include "graph/builder.hpp"
#include "opkiln/opkiln.hpp"

namespace opkiln::testing {

// Runs a graph of primitives that no operator has to stand for.
Tensor run_graph(const Device& device, const std::vector<Tensor>& inputs,
                 const std::function<Value(Builder&, const Values&)>& build);

}  // namespace opkiln::testing
