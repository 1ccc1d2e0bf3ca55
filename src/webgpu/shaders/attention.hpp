// What the two kernels of attention share.
#pragma once

#include "webgpu/shaders/sums.hpp"

namespace opkiln::webgpu {

// The groups of attention's space after the batch. Heads that share their keys and values are further queries.
inline constexpr int query_group = 1;
inline constexpr int key_group = 2;
inline constexpr int key_depth_group = 3;
inline constexpr int value_depth_group = 4;

// Some of the heads and queries. The space's operands are "q", "k", "v", "sums", "scores" and the coordinate "query".
struct Heads {
  const Attention& attention;
  const Space& space;

  Matrix q() const { return {space, "q", query_group, key_depth_group}; }
  Matrix k() const { return {space, "k", key_group, key_depth_group}; }
  Matrix v() const { return {space, "v", value_depth_group, key_group}; }

  // Declares their uniforms, and what attention_totals.wgsl has.
  void declare_sizes(Shader& shader) const;
  // Declares those, and what attention_scores.wgsl has.
  void declare_scores(Shader& shader) const;
  // Declares store_sums, and returns the width that it takes.
  int declare_output(Shader& shader) const;
};

// A workgroup takes a tile of queries through all their keys.
Dispatch attend_in_tiles(const Heads& heads, const Target& target);
// A workgroup takes a few queries through one part of the keys, and a second dispatch merges the parts.
std::vector<Dispatch> attend_in_parts(const Heads& heads, Graph& graph, const Target& target);
std::int64_t bytes_of_parts(const Space& space);

}  // namespace opkiln::webgpu
