// Both products are transposed, so that a quad is four queries and the softmax works on whole quads.
#include "core/error.hpp"
#include "webgpu/shaders/attention.hpp"
#include "webgpu/shaders/tiles.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view skeleton =
#include "wgsl/attention_tiles.wgsl.inc"
    ;

// Tiles of 64 queries were up to 8% faster than those of 32 on an H100, but only from this many on. Causal tiles are
// uneven, so that it takes four times as many.
constexpr std::int64_t fewest_wide_tiles = 256;

struct Layout {
  Tiling scores;  // Keys by queries, with no more invocations down than a tile has steps.
  Tiling values;  // The values' depth by queries.
};

Layout layout_for(const Heads& heads, const Target& target) {
  const Space& space = heads.space;
  const std::int64_t queries = space.size(query_group);
  const std::int64_t tiles = space.size(batch_group) * ceil_div(queries, 64) / (heads.attention.diagonal ? 4 : 1);
  const bool wide = (queries > 32 && tiles >= fewest_wide_tiles) || target.forced_variant == "attention.tiles+wide";
  const std::int64_t value_depth = space.size(value_depth_group);
  if (wide && value_depth <= 32) return {{8, 16, 8, 4}, {8, 16, 4, 4}};
  const int columns = wide ? 8 : 4;
  return {{16, 8, space.size(key_group) > 64 ? 8 : 4, columns}, {16, 8, value_depth > 64 ? 8 : 4, columns}};
}

// The statements of attention_tiles.wgsl that there are for each of an invocation's quads of queries.
struct Softmax {
  Lines start;
  Lines score;
  Lines weigh;
  Lines share_totals;
  Lines divide;

  void add_quad(const Tiling& tiling, int j, const Block& scores, const Block& sums) {
    const std::string quad = start.let(fmt::format("quad{}", j), fmt::format("x + {}u", j * tiling.across));
    const Texts queries = positions_from(fmt::format("first_query + {} * 4u", quad), 4);
    const Texts keys = tiling.rows_from("first_key");
    const std::string top = fmt::format("top{}", j);
    const std::string total = fmt::format("total{}", j);
    start.add(fmt::format("var {} = Quad(lowest);\nvar {} = Quad();", top, total));

    std::string highest = top;
    for (int i = 0; i < tiling.rows; i += 4) {
      Block given;
      Block adjusted;
      for (int key = i; key < i + 4; ++key) given.push_back(values_of(scores[key][j]));
      for (const Texts& of_query : transposed(given)) {
        const std::size_t query = adjusted.size();
        adjusted.push_back(values_of(
            score.let(fmt::format("adjusted{}_{}_{}", i, j, query),
                      fmt::format("scores_of(batch, {}, {}, {})", queries[query], keys[i], quad_of(of_query)))));
      }
      for (int key = i; key < i + 4; ++key) {
        score.add(fmt::format("{} = {};", scores[key][j], quad_of(transposed(adjusted)[key - i])));
        highest = fmt::format("max({}, {})", highest, scores[key][j]);
      }
    }
    score.add(fmt::format("b_tile[y][{}] = {};", quad, highest));

    const auto across_invocations = [&](std::string_view pattern) {
      std::string folded = fmt::format("b_tile[0][{}]", quad);
      for (int y = 1; y < tiling.down; ++y)
        folded = fmt::format(fmt::runtime(pattern), folded, fmt::format("b_tile[{}][{}]", y, quad));
      return folded;
    };
    const std::string next = weigh.let("next_" + top, across_invocations("max({}, {})"));
    const std::string kept = weigh.let(fmt::format("kept{}", j), fmt::format("exp({} - {})", top, next));
    weigh.add(fmt::format("{} = {};\n{} *= {};", top, next, total, kept));
    for (int i = 0; i < tiling.rows; ++i) {
      weigh.add(fmt::format("{0} = exp({0} - {1});\n{2} += {0};", scores[i][j], top, total));
    }
    share_totals.add(fmt::format("b_tile[y][{}] = {};", quad, total));
    divide.let(fmt::format("inverse{}", j), fmt::format("inverse_of({})", across_invocations("{} + {}")));
    for (const Texts& row : sums) {
      weigh.add(fmt::format("{} *= {};", row[j], kept));
      divide.add(fmt::format("{} *= inverse{};", row[j], j));
    }
  }
};

// The weights stay in their invocations until the tile of their keys comes up, which saves workgroup memory.
TileSide weights_from(const Tiling& tiling, const Block& weights) {
  const Texts keys = tiling.rows_from("first_key");
  const Texts quads = positions_from("x", tiling.columns / 4, tiling.across);
  Lines stash;
  for (int i = 0; i < tiling.rows; i += 4) {
    Lines own;
    for (int key = i; key < i + 4; ++key) {
      for (std::size_t j = 0; j < quads.size(); ++j)
        own.add(
            fmt::format("b_tile[y % {}u * 4u + {}u][{}] = {};", tile_depth / 4, key - i, quads[j], weights[key][j]));
    }
    stash.add(fmt::format("if ({} - fetched < {}u) {{\n{}}}", keys[i], tile_depth, own.indented()));
  }
  return {.read = [](int step, const std::string& quad) { return fmt::format("b_tile[{}][{}]", step, quad); },
          .stash = stash.text()};
}

}  // namespace

Dispatch attend_in_tiles(const Heads& heads, const Target& target) {
  const Space& space = heads.space;
  const Layout layout = layout_for(heads, target);
  const Tiling& tiling = layout.scores;
  Shader shader(target, Shader::Division::estimated);
  heads.declare_scores(shader);
  const int width = heads.declare_output(shader);
  const TileSide keys = staged(shader, tiling, heads.k(), "a_tile", tiling.height(), "first_key");
  const TileSide queries = staged(shader, tiling, heads.q(), "b_tile", tiling.width(), "first_query");
  const TileSide values = staged(shader, layout.values, heads.v(), "a_tile", layout.values.height(), "first_value");
  declare_tile(shader, "a_tile", std::max(keys.pitch, values.pitch));
  declare_tile(shader, "b_tile", std::max(queries.pitch, tiling.width() / 4 + 1));

  Softmax softmax;
  Lines multiply_keys;
  const Block sums = declare_quads(softmax.start, "sums", layout.values, DType::float32);
  const Block scores = declare_quads(multiply_keys, "scores", tiling, DType::float32);
  multiply_keys.add(multiply_tiles(tiling, keys, queries, scores, DType::float32, "0u", "u.depth"));
  for (int j = 0; j < tiling.columns / 4; ++j) softmax.add_quad(tiling, j, scores, sums);
  const std::string store =
      store_block(shader, space, query_group, value_depth_group, tiling.columns_from("first_query"),
                  layout.values.rows_from("first_value"), transposed(values_of(sums)), width);

  const std::int64_t query_tiles = ceil_div(space.size(query_group), tiling.width());
  const std::int64_t value_tiles = ceil_div(space.size(value_depth_group), layout.values.height());
  shader.uniform("heads", space.size(batch_group));
  shader.uniform("query_tiles", query_tiles);
  shader.uniform("value_tiles", value_tiles);
  return std::move(shader).finish(
      "attention.tiles", skeleton,
      {{"invocations", std::to_string(tiling.invocations())},
       {"queries", literal(tiling.width())},
       {"keys", literal(tiling.height())},
       {"values", literal(layout.values.height())},

       {"place", tiling.place()},
       {"start", softmax.start.text()},
       {"multiply_keys", multiply_keys.text()},
       {"score", softmax.score.text()},
       {"weigh", softmax.weigh.text()},
       {"multiply_values", multiply_tiles(layout.values, values, weights_from(tiling, scores), sums, DType::float32,
                                          "first_key", "end_key")},
       {"share_totals", softmax.share_totals.text()},
       {"divide", softmax.divide.text()},
       {"store", store}},
      space.size(batch_group) * query_tiles * value_tiles);
}

}  // namespace opkiln::webgpu
