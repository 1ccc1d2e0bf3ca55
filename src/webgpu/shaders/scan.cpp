#include <bit>

#include "core/error.hpp"
#include "webgpu/shaders/arrays.hpp"
#include "webgpu/shaders/library.hpp"
#include "webgpu/shaders/symbol.hpp"
#include "webgpu/shaders/tape_function.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view skeleton =
#include "wgsl/scan.wgsl.inc"
    ;

// A line is one part if it takes few steps, or more while there are workgroups enough to fill a large GPU.
constexpr std::int64_t steps_in_part = 4;
constexpr std::int64_t most_steps = 64;
constexpr std::int64_t enough_groups = 128;

// The terms are those of scan.wgsl.
struct Layout {
  std::int64_t share;
  std::int64_t lanes;
  std::int64_t slots;
  std::int64_t steps;
  std::int64_t parts;
  std::int64_t groups;
};

std::int64_t power_of_two_for(std::int64_t count, std::int64_t limit) {
  return std::bit_ceil(static_cast<std::uint32_t>(std::min(count, limit)));
}

Layout layout_for(const Scan& scan, std::string_view forced) {
  const std::int64_t lines = scan.outer() * scan.inner;
  // Neighbouring invocations read neighbouring memory: along a row, or across up to 32 columns.
  const std::int64_t share = scan.inner == 1 ? 4 : 8;
  const std::int64_t most_lanes = workgroup_size / (scan.inner == 1 ? 1 : power_of_two_for(lines, 32));
  const std::int64_t lanes = power_of_two_for(ceil_div(scan.length, share), most_lanes);
  const std::int64_t groups = ceil_div(lines, workgroup_size / lanes);
  std::int64_t steps = ceil_div(scan.length, lanes * share);
  if (steps > most_steps || groups < enough_groups) steps = std::min(steps, steps_in_part);
  if (forced == "scan.parts") steps = 1;
  const std::int64_t parts = ceil_div(scan.length, steps * lanes * share);
  return {share, lanes, workgroup_size / lanes, steps, parts, groups * parts};
}

// Writes the results, starting each part from its carry if there are any, or else only the total of each part.
Dispatch scan_dispatch(const Scan& scan, const Layout& layout, const Target& target, const Array& output,
                       const std::optional<Array>& carries) {
  const DType lane = output.dtype;
  const bool stores_elements = output.buffer == scan.output;
  Shader shader(target);
  declare_elements(shader, scan.elements);
  declare_output(shader, "output", output);
  if (carries) declare_input(shader, "carry", *carries);
  shader.uniform("identity", convert(scan.formula == "add" ? 0.0 : 1.0, lane), lane);
  shader.uniform("length", scan.length);
  shader.uniform("inner", scan.inner);
  shader.uniform("lines", scan.outer() * scan.inner);
  shader.uniform("share", layout.share);
  shader.uniform("lanes", layout.lanes);
  shader.uniform("slots", layout.slots);
  shader.uniform("steps", layout.steps);
  shader.uniform("parts", layout.parts);
  shader.uniform("lane_stride", scan.inner == 1 ? 1 : layout.slots);
  shader.uniform("slot_stride", scan.inner == 1 ? layout.lanes : 1);
  const char* const variant = scan.inner == 1 ? "scan.rows" : "scan.columns";
  return std::move(shader).finish(
      stores_elements ? variant : "scan.totals", skeleton,
      {{"lane", std::string(wgsl_type(lane))},
       {"raw", std::string(raw_type(lane))},
       {"from_raw", from_raw("raw", lane)},
       {"to_raw", to_raw("value", lane)},
       {"combine", function_name(scan.formula, lane)},
       {"load_carry", carries ? fmt::format("carry = {};", from_raw("load_carry(part_index)", lane)) : ""},
       {"stores_elements", fmt::to_string(stores_elements)},
       {"result", scan.exclusive ? "before" : "after"}},
      layout.groups);
}

}  // namespace

void add_dispatches(const Scan& scan, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches) {
  const DType lane = scan.elements.tape.dtype();
  const Layout layout = layout_for(scan, target.forced_variant);
  std::optional<Array> carries;
  if (layout.parts > 1) {
    const Array totals = add_scratch(graph, lane, scan.outer() * layout.parts * scan.inner);
    carries = add_scratch(graph, lane, totals.size);
    dispatches.push_back(scan_dispatch(scan, layout, target, totals, std::nullopt));
    add_dispatches(Scan{elements_of(totals), layout.parts, scan.inner, scan.formula, true, carries->buffer}, graph,
                   target, dispatches);
  }
  dispatches.push_back(scan_dispatch(scan, layout, target, {scan.output, lane, scan.elements.size()}, carries));
}

}  // namespace opkiln::webgpu
