#include "webgpu/shaders/teams.hpp"

#include "core/error.hpp"
#include "webgpu/shaders/access.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view merge_skeleton =
#include "wgsl/merge_lanes.wgsl.inc"
    ;
constexpr std::string_view standard_entry =
#include "wgsl/teams.wgsl.inc"
    ;
constexpr std::string_view subgroup_entry =
#include "wgsl/teams_in_subgroups.wgsl.inc"
    ;

// The largest that WebGPU allows.
constexpr int largest_subgroup = 128;

}  // namespace

void declare_fold(Shader& shader, const Teams& teams, const FoldSource& fold, const std::string& suffix) {
  const int stride = teams.interleaved ? teams.slots() : 1;
  const int span = stride * teams.lanes;
  Lines shuffles;
  for (int distance = stride; shader.target().subgroups && distance < std::min(span, largest_subgroup); distance *= 2) {
    Texts parts;
    for (int k = 0; k < fold.parts; ++k)
      parts.push_back(fmt::format("subgroupShuffleXor(state.s{}, {}u)", k, distance));
    shuffles.add(fmt::format("if (subgroup_size > {0}u) {{\n  state = fold_merge{1}(state, State{1}({2}));\n}}",
                             distance, suffix, fmt::join(parts, ", ")));
  }
  shader.declare(fold.text);
  shader.declare(
      fill(merge_skeleton,
           {{"n", suffix}, {"stride", literal(stride)}, {"span", literal(span)}, {"shuffles", shuffles.text()}}));
}

std::string_view entry_point(const Target& target) { return target.subgroups ? subgroup_entry : standard_entry; }

}  // namespace opkiln::webgpu
