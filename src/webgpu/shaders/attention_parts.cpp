// Attention for few queries, where reading the keys and values is all the work.
#include "core/error.hpp"
#include "webgpu/shaders/arrays.hpp"
#include "webgpu/shaders/attention.hpp"
#include "webgpu/shaders/dots.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view parts_skeleton =
#include "wgsl/attention_parts.wgsl.inc"
    ;
constexpr std::string_view merge_skeleton =
#include "wgsl/attention_merge.wgsl.inc"
    ;

constexpr std::string_view merge_fold =
#include "wgsl/attention_fold.wgsl.inc"
    ;

// A team takes four keys, and then each of its lanes the scores of one query. Teams of 16 took up to 1.4 times as long
// on an H100.
constexpr Teams key_teams{8};
constexpr std::int64_t keys_in_part = 4 * workgroup_size / key_teams.lanes;

std::int64_t parts_of(const Space& space) { return ceil_div(space.size(key_group), keys_in_part); }
std::int64_t quads_of(const Space& space) { return ceil_div(space.size(value_depth_group), 4); }

// For each query and part: the quads of its weighted sum, and one with its top score and the total of its weights.
void bind_parts(Shader& shader, const Space& space, const Array& saved, bool writable) {
  shader.uniform("parts", parts_of(space));
  shader.uniform("quads", quads_of(space));
  const Storage storage = shader.bind("saved", saved.buffer, saved.dtype, {0, saved.size - 1}, 4, writable);
  Lines lines;
  lines.let("at", "(row * u.parts + part) * (u.quads + 1u) + quad");
  if (writable) {
    store_exactly(lines, storage, "at", values_of(lines.let("raw", "bitcast<vec4<u32>>(values)")));
  } else {
    lines.add(fmt::format("return bitcast<Quad>({});", quad_of(load_vector(lines, "raw", storage, "at", 4))));
  }
  shader.declare(fmt::format("fn {} {{\n{}}}\n",
                             writable ? "save(row: u32, part: u32, quad: u32, values: Quad)"
                                      : "restore(row: u32, part: u32, quad: u32) -> Quad",
                             lines.indented()));
}

Dispatch parts_dispatch(const Heads& heads, const Array& saved, const Target& target) {
  const Space& space = heads.space;
  const int few = power_of_two(space.size(query_group), 1, key_teams.lanes);
  const Teams value_teams{static_cast<int>(workgroup_size) / power_of_two(quads_of(space), 8, 32), true};
  const auto unroll = [&](std::int64_t steps, const Teams& teams) {
    return power_of_two(ceil_div(steps, teams.lanes * dot_run), 1, few == key_teams.lanes ? 1 : 2);
  };
  Shader shader(target, Shader::Division::estimated);
  heads.declare_scores(shader);
  bind_parts(shader, space, saved, true);
  const Teams query_teams{key_teams.slots(), true};
  declare_merge(shader, query_teams, "_top", "f32", "max(a.s0, b.s0)");
  declare_merge(shader, query_teams, "_total", "f32", "a.s0 + b.s0");

  Lines score;
  const DotSide queries = lines_of(shader, score, heads.q(), positions_from("first_query", few), false);
  const DotSide keys = lines_of(shader, score, heads.k(), positions_from("key", 4), true);
  const Texts scores =
      multiply_dots(shader, score, {"scores", key_teams, unroll(heads.attention.depth, key_teams), DType::float32},
                    queries, keys, "0u", "u.depth");
  score.add(fmt::format("var products = {};", scores[0]));
  for (int i = 1; i < few; ++i) score.add(fmt::format("products = select(products, {}, own == {}u);", scores[i], i));

  Lines weigh;
  const DotSide weights = [&](Lines& code, const std::string& prefix, const std::string& first) {
    Block block;
    for (int i = 0; i < few; ++i) {
      block.push_back(values_of(
          code.let(fmt::format("{}_{}", prefix, i), fmt::format("weights[({} - first_key) / 4u][{}]", first, i))));
    }
    return block;
  };
  const DotSide values = lines_of(shader, weigh, heads.v(), positions_from("quad * 4u", 4), true);
  const Texts sums =
      multiply_dots(shader, weigh, {"sums", value_teams, unroll(keys_in_part, value_teams), DType::float32}, weights,
                    values, "first_key", "end_key");
  Lines save;
  for (int i = 0; i < few; ++i)
    save.add(fmt::format("if (first_query + {0}u < u.queries) {{\n  save(first_row + {0}u, part, quad, {1});\n}}", i,
                         sums[i]));

  const std::int64_t blocks = ceil_div(space.size(query_group), few);
  shader.uniform("blocks", blocks);
  return std::move(shader).finish("attention.parts", parts_skeleton,
                                  {{"few", literal(few)},
                                   {"keys", literal(keys_in_part)},
                                   {"key_lanes", literal(key_teams.lanes)},
                                   {"value_slots", literal(value_teams.slots())},
                                   {"score", score.text()},
                                   {"weigh", weigh.text()},
                                   {"save", save.text()},
                                   {"entry_point", std::string(entry_point(target))}},
                                  space.size(batch_group) * parts_of(space) * blocks);
}

Dispatch merge_dispatch(const Heads& heads, const Array& saved, const Target& target) {
  const Space& space = heads.space;
  const Teams teams{power_of_two(parts_of(space) / 2, 1, 32), true};
  const std::int64_t count = space.size(batch_group) * space.size(query_group) * quads_of(space);
  Shader shader(target, Shader::Division::estimated);
  heads.declare_sizes(shader);
  bind_parts(shader, space, saved, false);
  declare_fold(shader, teams, {3, std::string(merge_fold)});
  shader.uniform("teams", count);
  const std::string store =
      store_block(shader, space, query_group, value_depth_group, {"query"}, positions_from("quad * 4u", 4),
                  {values_of("sums")}, heads.declare_output(shader));
  return std::move(shader).finish("attention.merge", merge_skeleton,
                                  {{"lanes", literal(teams.lanes)},
                                   {"slots", literal(teams.slots())},
                                   {"store", store},
                                   {"entry_point", std::string(entry_point(target))}},
                                  teams.groups_for(count));
}

}  // namespace

std::int64_t bytes_of_parts(const Space& space) {
  return space.size(batch_group) * space.size(query_group) * parts_of(space) * (quads_of(space) + 1) * 16;
}

std::vector<Dispatch> attend_in_parts(const Heads& heads, Graph& graph, const Target& target) {
  const Array saved = add_scratch(graph, DType::float32, bytes_of_parts(heads.space) / 4);
  return {parts_dispatch(heads, saved, target), merge_dispatch(heads, saved, target)};
}

}  // namespace opkiln::webgpu
