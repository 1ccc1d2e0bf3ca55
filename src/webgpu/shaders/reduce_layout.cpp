#include "webgpu/shaders/reduce_layout.hpp"

#include <bit>

#include "webgpu/shaders/shader.hpp"

namespace opkiln::webgpu {
namespace {

using Variant = ReduceLayout::Variant;

// Enough to fill the largest GPUs once.
constexpr std::int64_t wanted_groups = 1024;
// With this many groups and no more steps than this, a second dispatch costs an H100 more than it saves.
constexpr std::int64_t enough_groups = 256;
constexpr std::int64_t brief_steps = 64;
// The steps that an invocation should take before it joins the tree, so that the tree is a small part of its work.
constexpr std::int64_t wanted_steps = 12;
// The most elements that an invocation adds up one after another. It bounds the rounding error.
constexpr std::int64_t longest_chain = 256;

std::int64_t power_of_two_within(std::int64_t limit) {
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(limit, 1))));
}

// Whether one operand runs densely along a single folded axis, and the others are coordinates or do not change along
// it.
bool has_vectors(const Reduce& reduce) {
  const Elements& elements = reduce.elements;
  int moving = 0;
  for (const Operand& operand : elements.operands) {
    if (operand.buffer == counting_buffer) continue;
    if (operand.bounds || (operand.strides.back() != 0 && operand.strides.back() != 1)) return false;
    moving += operand.strides.back() == 1 ? 1 : 0;
  }
  return moving == 1 && std::ssize(elements.shape) == reduce.kept + 1;
}

Variant variant_for(const Reduce& reduce, std::string_view forced) {
  if (forced.starts_with("reduce.rows")) return Variant::rows;
  if (forced.starts_with("reduce.columns")) return Variant::columns;
  if (has_vectors(reduce)) return Variant::vectors;
  const auto& operands = reduce.elements.operands;
  const bool side_by_side =
      !operands.empty() && operands[0].strides[reduce.kept - 1] == 1 && operands[0].strides.back() != 1;
  return side_by_side ? Variant::columns : Variant::rows;
}

int lanes_for(const Reduce& reduce, Variant variant, std::int64_t steps, bool stores_results) {
  const std::int64_t filling = wanted_groups * workgroup_size / reduce.outputs();
  std::int64_t lanes = std::max(steps / wanted_steps, std::min(steps, filling));
  // Short rows need a few lanes all the same: one lane on 200 bytes uses half of each memory transaction.
  lanes = std::max(lanes, std::min<std::int64_t>(steps / 4, 8));
  if (variant == Variant::columns) {
    // Up to 32 outputs stay side by side, so that loads are coalesced.
    lanes = std::min(
        {lanes, std::max<std::int64_t>(filling, 1), workgroup_size / std::min<std::int64_t>(reduce.outputs(), 32)});
  }
  // A workgroup has to write whole words.
  const auto in_word = static_cast<std::int64_t>(std::max<std::size_t>(4 / size_of(reduce.epilogue.dtype()), 1));
  return static_cast<int>(power_of_two_within(std::min(lanes, workgroup_size / (stores_results ? in_word : 1))));
}

}  // namespace

std::string_view ReduceLayout::name() const {
  return std::array{"reduce.vectors", "reduce.rows", "reduce.columns", "reduce.merge"}[static_cast<int>(variant)];
}

Teams ReduceLayout::teams() const { return {lanes, variant == Variant::columns}; }

// On an H100, 8 loads were up to 15% slower than 4, and for 16-bit types 2 were faster still. But a team that takes
// less than a cache line in a step needs all 8, or loses up to a quarter on tensors that are not in cache.
int ReduceLayout::unroll() const {
  const std::int64_t steps = ceil_div(part_length, std::int64_t{lanes} * width);
  if (variant == Variant::vectors && lanes < 8 && steps > 4) return 8;
  return static_cast<int>(std::clamp<std::int64_t>(steps, 1, width > 4 ? 2 : 4));
}

ReduceLayout layout_for(const Reduce& reduce, std::string_view forced_variant) {
  const Variant variant = variant_for(reduce, forced_variant);
  int width = 1;
  for (const Operand& operand : reduce.elements.operands) {
    if (variant == Variant::vectors && operand.is_plain() && operand.strides.back() == 1)
      width = static_cast<int>(16 / size_of(operand.dtype));
  }
  const std::int64_t length = reduce.length();
  const std::int64_t steps = std::max<std::int64_t>(ceil_div(length, width), 1);
  const int lanes = lanes_for(reduce, variant, steps, true);
  const std::int64_t groups = ceil_div(reduce.outputs() * lanes, workgroup_size);
  // A second dispatch is worth its cost when there are few groups and each has much to do.
  const bool is_brief = groups >= enough_groups && steps <= lanes * brief_steps;
  const std::int64_t paying = is_brief ? 1 : std::min(wanted_groups / groups, steps / (lanes * wanted_steps * 2 / 3));
  std::int64_t parts = std::max(ceil_div(length, lanes * longest_chain), paying);
  if (forced_variant.ends_with("+parts")) parts = std::max<std::int64_t>(parts, 3);
  if (parts <= 1) return {variant, width, lanes, length, steps * width};
  const int part_lanes = lanes_for(reduce, variant, steps, false);
  // Parts start where a workgroup's loads are aligned.
  const std::int64_t part_steps = ceil_div(steps, parts);
  ReduceLayout layout{variant, width, part_lanes, length,
                      round_up(part_steps, part_steps > part_lanes ? part_lanes : 1) * width};
  if (layout.parts() == 1) layout.lanes = lanes;
  return layout;
}

ReduceLayout layout_for_merging(const Reduce& reduce, std::int64_t parts) {
  return {Variant::merge, 1, lanes_for(reduce, Variant::merge, parts, true), parts, parts};
}

}  // namespace opkiln::webgpu
