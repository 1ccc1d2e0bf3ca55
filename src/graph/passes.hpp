// Passes over a whole graph.
#pragma once

#include "graph/graph.hpp"

namespace opkiln {

// Drops the primitives that no output depends on.
void remove_dead_primitives(Graph& graph);

// Gives each scratch buffer a slot, reusing those whose last reader has run. A primitive never writes a slot that it
// reads, which WebGPU would refuse.
void plan_scratch(Graph& graph);

}  // namespace opkiln
