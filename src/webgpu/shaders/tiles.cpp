#include "webgpu/shaders/tiles.hpp"

#include "core/error.hpp"
#include "webgpu/shaders/symbol.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view place_skeleton =
#include "wgsl/tile_place.wgsl.inc"
    ;
constexpr std::string_view loop_skeleton =
#include "wgsl/multiply_tiles.wgsl.inc"
    ;

// The lines of quad number `quad` of a tile.
Texts lines_of(std::string_view first, std::string_view quad, int lines, bool interleaved) {
  return interleaved ? positions_from(fmt::format("{} + {}", first, quad), 4, lines / 4)
                     : positions_from(fmt::format("{} + ({}) * 4u", first, quad), 4);
}

Texts own_lines(std::string_view first, std::string_view place, int invocations, int count, bool interleaved) {
  Texts all;
  for (const std::string& quad : positions_from(place, count / 4, invocations))
    std::ranges::move(lines_of(first, quad, invocations * count, interleaved), std::back_inserter(all));
  return all;
}

}  // namespace

std::string Tiling::place() const { return fill(place_skeleton, {{"eights", literal(across / 8)}}); }

Texts Tiling::rows_from(std::string_view first) const { return own_lines(first, "y", down, rows, false); }

Texts Tiling::columns_from(std::string_view first, bool interleaved) const {
  return own_lines(first, "x", across, columns, interleaved);
}

// Invocations copy blocks of one quad by `run` steps, and neighbours take the blocks that are neighbours in memory.
TileSide staged(Shader& shader, const Tiling& tiling, const Matrix& matrix, const std::string& tile, int lines,
                const std::string& first, bool interleaved) {
  const int quads = lines / 4;
  const int invocations = tiling.invocations();
  const bool along_depth = matrix.runs_along_depth();
  int run = along_depth ? std::clamp(quads * tile_depth / invocations, 1, 4) : 1;
  while (run > 1 && !matrix.has_vectors(matrix.depth, run)) run /= 2;
  const int runs = tile_depth / run;
  const int minor = along_depth ? runs : quads;
  const bool has_tail = matrix.space.size(matrix.depth) % tile_depth != 0;

  FactorReader reader(shader, matrix, run, !interleaved);
  Lines locate;
  Lines fetch;
  Lines stash;
  std::vector<FactorReader::Line> located;
  for (int start = 0; start < quads * runs; start += invocations) {
    const std::string name = fmt::format("{}{}", matrix.name, start / invocations);
    const std::string inner = "local % " + literal(minor);
    const std::string outer =
        fmt::format("local % {}u / {}u + {}u", std::min(invocations, quads * runs), minor, start / minor);
    const std::string quad = locate.let(name + "_quad", along_depth ? outer : inner);
    const std::string own_run = locate.let(name + "_run", along_depth ? inner : outer);
    if (along_depth || start == 0) located = reader.locate(locate, name, lines_of(first, quad, lines, interleaved));
    const Block steps = transposed(
        reader.read(fetch, name, located, fmt::format("fetched + {} * {}u", own_run, run), has_tail ? "end_step" : ""));
    for (int k = 0; k < run; ++k)
      stash.add(fmt::format("{}[{} + {}u][{}] = {};", tile, own_run, k * runs, quad, quad_of(steps[k])));
  }
  // With the steps of a run kept apart, and this padding, eight neighbours write to different banks.
  const int padding = !along_depth ? 0 : runs >= 8 ? 1 : 2;
  const auto read = [=](int step, const std::string& quad) {
    return fmt::format("{}[{}][{}]", tile, step % run * runs + step / run, quad);
  };
  return {read, locate.text(), fetch.text(),
          quads * runs < invocations ? fmt::format("if (local < {}u) {{\n{}}}\n", quads * runs, stash.indented())
                                     : stash.text(),
          quads + padding};
}

void declare_tile(Shader& shader, const std::string& name, int pitch) {
  shader.declare(fmt::format("var<workgroup> {}: array<array<Quad, {}>, {}>;", name, pitch, tile_depth));
}

Block declare_quads(Lines& lines, std::string_view name, const Tiling& tiling, DType lane) {
  Block quads(tiling.rows);
  for (int i = 0; i < tiling.rows; ++i) {
    for (int j = 0; j < tiling.columns / 4; ++j) {
      lines.add(fmt::format("var {} = vec4<{}>();", quads[i].emplace_back(fmt::format("{}{}_{}", name, i, j)),
                            wgsl_type(lane)));
    }
  }
  return quads;
}

Block values_of(const Block& quads) {
  Block values(quads.size());
  for (std::size_t i = 0; i < quads.size(); ++i) {
    for (const std::string& quad : quads[i]) std::ranges::move(values_of(quad), std::back_inserter(values[i]));
  }
  return values;
}

std::string multiply_tiles(const Tiling& tiling, const TileSide& a, const TileSide& b, const Block& sums, DType lane,
                           const std::string& begin, const std::string& end) {
  Lines multiply;
  for (int step = 0; step < tile_depth; ++step) {
    Texts left;
    Texts right;
    for (const std::string& quad : positions_from("y", tiling.rows / 4, tiling.down)) {
      const std::string name = multiply.let(fmt::format("left{}_{}", step, left.size()), a.read(step, quad));
      std::ranges::move(values_of(name), std::back_inserter(left));
    }
    for (const std::string& quad : positions_from("x", tiling.columns / 4, tiling.across))
      right.push_back(multiply.let(fmt::format("right{}_{}", step, right.size()), b.read(step, quad)));
    for (std::size_t i = 0; i < left.size(); ++i) {
      for (std::size_t j = 0; j < right.size(); ++j) multiply.add(multiply_add(sums[i][j], left[i], right[j], lane));
    }
  }
  return fill(loop_skeleton, {{"locate", a.locate + b.locate},
                              {"begin", begin},
                              {"end", end},
                              {"depth", literal(tile_depth)},
                              {"first_fetch", as_variables(a.fetch + b.fetch)},
                              {"fetch", as_assignments(a.fetch + b.fetch)},
                              {"multiply", multiply.text()},
                              {"stash", a.stash + b.stash}});
}

}  // namespace opkiln::webgpu
