// Passes over a whole graph.
#pragma once

#include "graph/graph.hpp"

namespace opkiln {

// Drops the primitives that no output depends on.
void remove_dead_primitives(Graph& graph);

// Makes a map the epilogue of the Product or the Sliding whose sums it alone reads, each at its own position.
void fuse_epilogues(Graph& graph);

// Marks the copies of an input that a Product reads as forms of that input.
void mark_forms(Graph& graph);

// Moves the maps that fill parts of one buffer next to each other, where nothing between them reads it.
void gather_pieces(Graph& graph);

// The same map, with one of its axes moved to the end.
Map with_axis_last(Map map, std::size_t axis);

// Makes a RowGroup of each run of primitives that starts with a fold along rows of up to `longest_row`, and goes on
// over the same rows. Rows that lie side by side may be up to `longest_column`.
void group_rows(Graph& graph, std::int64_t longest_row, std::int64_t longest_column);

// Gives each scratch buffer a slot, reusing those whose last reader has run. A primitive never writes a slot that it
// reads, which WebGPU would refuse.
void plan_scratch(Graph& graph);

}  // namespace opkiln
