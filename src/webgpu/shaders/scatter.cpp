#include <bit>

#include "core/error.hpp"
#include "webgpu/shaders/arrays.hpp"
#include "webgpu/shaders/library.hpp"
#include "webgpu/shaders/tape_function.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view claim_skeleton =
#include "wgsl/scatter_claim.wgsl.inc"
    ;
constexpr std::string_view put_skeleton =
#include "wgsl/scatter_put.wgsl.inc"
    ;
constexpr std::string_view combine_skeleton =
#include "wgsl/scatter_combine.wgsl.inc"
    ;
constexpr std::string_view chains_skeleton =
#include "wgsl/scatter_chains.wgsl.inc"
    ;

// Three words for each of these rows fit in the default 16 KiB of workgroup memory.
constexpr std::int64_t most_rivals_to_chain = 1024;
// The most elements that a workgroup which chains rows takes.
constexpr std::int64_t most_chained_elements = 4096;
// In a group this small, a row looks at the later ones itself, which saves two dispatches.
constexpr std::int64_t most_rivals_to_search = 16;
// The most rows that one invocation combines. Lavapipe ends a loop silently after 65535 turns.
constexpr std::int64_t most_rows_to_combine = 32768;

Array places_of(const Scatter& scatter) { return {scatter.places, scatter.place_type, scatter.rows()}; }

Shader shader_for(const Scatter& scatter, const Target& target) {
  if (scatter.place_type != DType::int32)
    unsupported("a scatter into {} rows is past WebGPU's limit of 2^31 - 1", scatter.output_rows);
  Shader shader(target);
  declare_input(shader, "place", places_of(scatter));
  shader.uniform("rows", scatter.rows());
  shader.uniform("output_rows", scatter.output_rows);
  shader.uniform("rivals", scatter.rivals);
  shader.uniform("width", scatter.width);
  return shader;
}

Shader writing_shader_for(const Scatter& scatter, const Target& target) {
  Shader shader = shader_for(scatter, target);
  declare_elements(shader, scatter.elements);
  declare_output(shader, "output",
                 {scatter.output, scatter.elements.tape.dtype(), scatter.output_rows * scatter.width});
  return shader;
}

// Declares combine(present, update), on raw elements.
void declare_combine(Shader& shader, const Scatter& scatter) {
  const DType lane = scatter.elements.tape.dtype();
  const bool compares = scatter.formula == "maximum" || scatter.formula == "minimum";
  std::string result = "update";
  if (!scatter.formula.empty()) {
    const std::string function = function_name(scatter.formula, lane, Subnormals{compares});
    result = to_raw(fmt::format("{}({}, {})", function, from_raw("present", lane), from_raw("update", lane)), lane);
  }
  shader.declare(
      fmt::format("fn combine(present: {0}, update: {0}) -> {0} {{\n  return {1};\n}}\n", raw_type(lane), result));
}

Dispatch chains_dispatch(const Scatter& scatter, const Target& target) {
  const std::int64_t span =
      std::min(std::max<std::int64_t>(workgroup_size / scatter.rivals, 1) * scatter.rivals, scatter.rows());
  const std::int64_t columns = std::min(scatter.width, most_chained_elements / span);
  const std::int64_t bands = ceil_div(scatter.width, columns);
  Shader shader = writing_shader_for(scatter, target);
  declare_combine(shader, scatter);
  shader.uniform("span", span);
  shader.uniform("columns", columns);
  shader.uniform("bands", bands);
  const std::string_view raw = raw_type(scatter.elements.tape.dtype());
  return std::move(shader).finish(
      "scatter.chains", chains_skeleton,
      {{"room", literal(std::bit_ceil(static_cast<std::uint32_t>(std::max(span, workgroup_size))))},
       {"present", scatter.formula.empty() ? fmt::format("{}()", raw) : "load_output(at)"}},
      ceil_div(scatter.rows(), span) * bands);
}

void add_replacing(const Scatter& scatter, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches) {
  Shader put = writing_shader_for(scatter, target);
  const bool claims = scatter.rivals > most_rivals_to_search;
  if (claims) {
    const Array owners = add_scratch(graph, DType::uint32, scatter.output_rows);
    for (const auto& [variant, mark] : {std::pair{"scatter.clear", "atomicStore(&owners[place], 0u);"},
                                        std::pair{"scatter.claim", "atomicMax(&owners[place], row);"}}) {
      Shader shader = shader_for(scatter, target);
      declare_atomics(shader, "owners", owners);
      dispatches.push_back(std::move(shader).finish(variant, claim_skeleton, {{"mark", mark}},
                                                    ceil_div(scatter.rows(), workgroup_size)));
    }
    declare_input(put, "owner", owners);
  }
  dispatches.push_back(
      std::move(put).finish("scatter.put", put_skeleton,
                            {{"is_last", claims ? "(load_owner(place) == row)" : "!has_later_rival(row, place)"}},
                            ceil_div(scatter.elements.size(), workgroup_size)));
}

void add_combining(const Scatter& scatter, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches) {
  const Array order = add_scratch(graph, DType::int32, scatter.rows());
  add_dispatches(Sort{elements_of(places_of(scatter)), scatter.rivals, scatter.rivals, false, order.buffer}, graph,
                 target, dispatches);
  for (std::int64_t first = 0; first < scatter.rivals; first += most_rows_to_combine) {
    const std::int64_t count = std::min(most_rows_to_combine, scatter.rivals - first);
    Shader shader = writing_shader_for(scatter, target);
    declare_input(shader, "order", order);
    declare_combine(shader, scatter);
    shader.uniform("first", first);
    shader.uniform("count", count);
    dispatches.push_back(
        std::move(shader).finish("scatter.combine", combine_skeleton, {},
                                 ceil_div(scatter.elements.size() / scatter.rivals * count, workgroup_size)));
  }
}

}  // namespace

void add_dispatches(const Scatter& scatter, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches) {
  // Wide rows that only replace are a plain copy once each knows whether it is the last.
  const bool pays = !scatter.formula.empty() || (scatter.rivals > most_rivals_to_search && scatter.width == 1);
  const std::string_view forced = target.forced_variant;
  if (scatter.rivals <= most_rivals_to_chain && (forced.starts_with("scatter.") ? forced == "scatter.chains" : pays)) {
    dispatches.push_back(chains_dispatch(scatter, target));
    return;
  }
  (scatter.formula.empty() ? add_replacing : add_combining)(scatter, graph, target, dispatches);
}

}  // namespace opkiln::webgpu
