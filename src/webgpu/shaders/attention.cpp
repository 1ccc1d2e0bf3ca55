#include "webgpu/shaders/attention.hpp"

#include "core/error.hpp"
#include "webgpu/shaders/arrays.hpp"
#include "webgpu/shaders/loader.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view scores_skeleton =
#include "wgsl/attention_scores.wgsl.inc"
    ;

constexpr std::int64_t most_bytes_of_parts = 32 << 20;

// Over [batch..., queries, keys, depth, value depth].
Space space_of(const Attention& attention, const Target& target) {
  const std::size_t rank = attention.batch.size();
  const auto spread = [&](Operand operand, int rows, int columns) {
    Shape strides(operand.strides.begin(), operand.strides.end() - 2);
    strides.resize(rank + 4);
    strides[rank + rows - 1] = operand.strides[rank];
    strides[rank + columns - 1] = operand.strides[rank + 1];
    operand.strides = strides;
    return operand;
  };
  Operand scores = counter(dense_strides(joined({attention.batch, {attention.queries, attention.keys}})));
  if (attention.adjusted) {
    const Elements& elements = *attention.adjusted;
    check_countable(elements.size());
    // A mask that is too large is cut as if the scores were in memory.
    for (const Operand& operand : elements.operands) {
      if (operand.is_plain() && operand.buffer != attention.scores &&
          window_bytes(operand.dtype, extent_of(elements, operand, {0, elements.size()})) > target.binding_limit)
        scores.buffer = attention.scores;
    }
  }
  std::vector<int> groups;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const bool shared = attention.k.strides[axis] == 0 && attention.v.strides[axis] == 0;
    // A tile of one head's queries can stop at their diagonal.
    groups.push_back(shared && (!attention.diagonal || attention.queries < 64) ? query_group : batch_group);
  }
  groups.insert(groups.end(), {query_group, key_group, key_depth_group, value_depth_group});
  return {joined({attention.batch, {attention.queries, attention.keys, attention.depth, attention.value_depth}}),
          groups,
          value_depth_group + 1,
          {{"q", spread(attention.q, query_group, key_depth_group)},
           {"k", spread(attention.k, key_group, key_depth_group)},
           {"v", spread(attention.v, key_group, value_depth_group)},
           {"sums", spread(attention.destination, query_group, value_depth_group)},
           {"scores", spread(scores, query_group, key_group)},
           {"query", counter(joined({Shape(rank), {1, 0, 0, 0}}))}}};
}

bool goes_in_parts(const Space& space, const Target& target) {
  if (bytes_of_parts(space) > std::min(most_bytes_of_parts, target.binding_limit - buffer_padding)) return false;
  if (target.forced_variant.starts_with("attention.")) return target.forced_variant == "attention.parts";
  const std::int64_t queries = space.size(query_group);
  // On an H100, parts were twice as fast as tiles for 512 queries in all, and slower for 1536.
  return queries <= 8 || (space.size(batch_group) * queries < 1024 && space.size(key_group) > 128);
}

}  // namespace

void Heads::declare_sizes(Shader& shader) const {
  shader.declare(
#include "wgsl/attention_totals.wgsl.inc"
  );
  shader.uniform("queries", space.size(query_group));
  shader.uniform("keys", attention.keys);
  shader.uniform("depth", attention.depth);
}

void Heads::declare_scores(Shader& shader) const {
  declare_sizes(shader);
  shader.uniform("diagonal", std::min(attention.diagonal.value_or(attention.keys), attention.keys));
  shader.uniform("first_query", space.extent("query").low);
  shader.uniform("last_query", space.extent("query").high);
  shader.uniform("scale", attention.scale, DType::float32);
  shader.uniform("hidden", -INFINITY, DType::float32);
  Lines adjust;
  if (attention.adjusted) {
    const int width = attention.keys % 4 == 0 ? 4 : 1;
    declare_fused(shader, "adjusted", *attention.adjusted, attention.scores, DType::float32, space.range("scores"),
                  width);
    const std::string start = shader.uniform("scores_start", space.operand("scores").offset);
    const std::string head = space.offset(shader, "scores", batch_group, "batch");
    adjust.let("at", fmt::format("{} + {} + {}", start, head, space.offset(shader, "scores", query_group, "query")));
    const Texts scores = values_of("scores");
    Texts results;
    for (int i = 0; i < 4; ++i) {
      if (i % width == 0) {
        adjust.let(fmt::format("raw{}", i), fmt::format("adjusted(at + min(key + {}u, u.keys - {}u), {})", i, width,
                                                        fmt::join(std::span(scores).subspan(i, width), ", ")));
      }
      results.push_back(fmt::format("raw{}[{}]", i - i % width, i % width));
    }
    adjust.add(fmt::format("scores = bitcast<Quad>({});", quad_of(results)));
  }
  const std::string coordinate = space.offset(shader, "query", query_group, "query");
  shader.declare(fill(scores_skeleton, {{"adjust", adjust.text()}, {"coordinate", coordinate}}));
}

int Heads::declare_output(Shader& shader) const {
  const Operand& to = attention.destination;
  Sums sums{to.buffer, DType::float32};
  if (to.dtype != sums.dtype) {
    sums.buffer = attention.scores;
    sums.epilogue = Map{elements_of({sums.buffer, sums.dtype, space.range("sums").end}), to};
    sums.epilogue->elements.tape.steps.push_back({Step::Kind::convert, to.dtype, 0, {0}});
  }
  const int width = space.has_runs("sums", value_depth_group, 4) ? 4 : 1;
  declare_sums(shader, sums, space.range("sums"), width);
  return width;
}

void add_dispatches(const Attention& attention, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches) {
  const std::vector<Space> pieces = space_of(attention, target).pieces({batch_group, query_group}, target);
  for (const Space& piece : pieces) {
    const Heads heads{attention, piece};
    // Each piece in parts would have scratch memory of its own.
    const bool in_parts =
        goes_in_parts(piece, target) && bytes_of_parts(piece) * std::ssize(pieces) <= most_bytes_of_parts;
    for (Dispatch& dispatch :
         in_parts ? attend_in_parts(heads, graph, target) : std::vector{attend_in_tiles(heads, target)}) {
      if (!can_bind(dispatch.windows, target)) {
        unsupported("the masks of this attention are past the device's limit of {} bindings of {} bytes", most_bindings,
                    target.binding_limit);
      }
      dispatches.push_back(std::move(dispatch));
    }
  }
}

}  // namespace opkiln::webgpu
