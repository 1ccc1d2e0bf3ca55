// Workgroups as teams of invocations, each of which folds one row between them.
#pragma once

#include "webgpu/shaders/library.hpp"
#include "webgpu/shaders/shader.hpp"

namespace opkiln::webgpu {

// The number of lanes is a power of two, and part of the shader's text, so that merging is straight-line code.
struct Teams {
  int lanes;  // Invocations in a team.
  // Whether neighbouring invocations are the same lane of different teams, and not lanes of one.
  bool interleaved = false;

  int slots() const { return static_cast<int>(workgroup_size) / lanes; }
  // WGSL for the team and the lane of the invocation `local`.
  std::string slot() const { return interleaved ? "local % " + literal(slots()) : "local / " + literal(lanes); }
  std::string lane() const { return interleaved ? "local / " + literal(slots()) : "local % " + literal(lanes); }
  std::int64_t groups_for(std::int64_t teams) const { return ceil_div(teams, slots()); }
};

// Declares the fold's functions, and merge_lanes(state, local), whose name ends with the fold's `suffix` too.
void declare_fold(Shader& shader, const Teams& teams, const FoldSource& fold, const std::string& suffix = "");

// The entry point, which calls work(workgroup's number, local).
std::string_view entry_point(const Target& target);

}  // namespace opkiln::webgpu
