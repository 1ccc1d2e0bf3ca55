// The core of thin products: a team multiplies a few lines of one side by four of the other, straight from memory.
#pragma once

#include <bit>
#include <functional>

#include "webgpu/shaders/factor.hpp"
#include "webgpu/shaders/teams.hpp"

namespace opkiln::webgpu {

// The first from `wanted` on, within bounds that are powers of two.
inline int power_of_two(std::int64_t wanted, std::int64_t least, std::int64_t most) {
  return static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(std::clamp(wanted, least, most))));
}

// Each lane of a team takes this many consecutive steps at a time.
inline constexpr int dot_run = 4;

// Adds the loads of a run from step `first` on, and returns its values by line and step. Those from the variable
// `end_step` on are 0.
using DotSide = std::function<Block(Lines& code, const std::string& prefix, const std::string& first)>;

// These lines of a matrix, which `code` locates. With `quad`, they are four from a multiple of 4 on. Without a tail, no
// lane that starts a turn goes past the end.
DotSide lines_of(Shader& shader, Lines& code, const Matrix& matrix, const Texts& positions, bool quad,
                 bool has_tail = true);

// Declares merge_lanes`suffix` for a State whose member s0 has this type, and is merged by `merge` of a.s0 and b.s0.
void declare_merge(Shader& shader, const Teams& teams, const std::string& suffix, std::string_view type,
                   std::string_view merge);

struct Dots {
  std::string name;
  Teams teams;
  int unroll;  // Runs that each lane loads before it uses one.
  DType lane;
};

// Adds the product over the steps from `begin`, a multiple of dot_run, to `end`, and returns the variables in which
// every lane then has a quad of sums for each of the few lines. Every invocation of the workgroup has to come here.
Texts multiply_dots(Shader& shader, Lines& code, const Dots& dots, const DotSide& few, const DotSide& quad,
                    const std::string& begin, const std::string& end);

}  // namespace opkiln::webgpu
