#include <bit>
#include <numeric>

#include "core/error.hpp"
#include "webgpu/shaders/loader.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view plain_skeleton =
#include "wgsl/map.wgsl.inc"
    ;
constexpr std::string_view table_skeleton =
#include "wgsl/map_table.wgsl.inc"
    ;
constexpr std::string_view bundle_skeleton =
#include "wgsl/map_bundle.wgsl.inc"
    ;
constexpr std::string_view piece_skeleton =
#include "wgsl/map_piece.wgsl.inc"
    ;
constexpr std::string_view tiles_skeleton =
#include "wgsl/map_tiles.wgsl.inc"
    ;

// An invocation takes this many runs where they can share the loads of broadcast operands, and what depends on them.
constexpr int shared_runs = 2;
// Below this, more invocations are better.
constexpr std::int64_t fewest_vectors_to_share = 1 << 17;

struct Layout {
  int width;  // Positions in a run.
  Fit fit;
  bool table = false;  // Whether results are looked up, for a function of one byte.
  // The axis along which a transposed operand is consecutive, if workgroups take tiles of it and the last axis.
  std::optional<std::size_t> tiled_axis = {};
};

// 16 bytes of the widest type that streams through, and whole words of the narrowest.
int width_for(const Elements& elements) {
  std::size_t widest = size_of(elements.tape.dtype());
  std::size_t narrowest = widest;
  for (const Operand& operand : elements.operands) {
    if (operand.strides.back() != 1 || !operand.is_plain()) continue;
    if (is_dense(elements.shape, operand.strides)) widest = std::max(widest, size_of(operand.dtype));
    narrowest = std::min(narrowest, size_of(operand.dtype));
  }
  return static_cast<int>(std::max(16 / widest, 4 / narrowest));
}

std::optional<std::size_t> transposed_axis(const Elements& elements) {
  for (const Operand& operand : elements.operands) {
    const std::size_t axis = std::ranges::find(operand.strides, 1) - operand.strides.begin();
    const bool far = operand.is_plain() && std::abs(operand.strides.back()) >= 16 && elements.shape.back() >= 16;
    if (far && axis + 1 < elements.shape.size() && elements.shape[axis] >= 16) return axis;
  }
  return std::nullopt;
}

Layout layout_for(const Map& map, bool whole, std::string_view forced) {
  const Elements& elements = map.elements;
  const Operand& to = map.destination;
  const std::int64_t row = elements.shape.back();
  const auto size = static_cast<int>(size_of(to.dtype));
  int width = width_for(elements);
  int dividing = std::gcd(width, static_cast<int>(row % width));
  const std::optional<std::size_t> tiled_axis =
      whole && !forced.starts_with("map.") ? transposed_axis(elements) : std::nullopt;
  if (!map.fills_densely()) {
    // Runs end with their rows, and a narrow element that shares its word is stored by itself.
    while (dividing > 1 && !has_aligned_rows(to, dividing)) dividing /= 2;
    return {dividing * size < 4 ? 1 : dividing, Fit::vectors, false, tiled_axis};
  }
  if (tiled_axis && dividing * size >= 4) return {dividing, Fit::vectors, false, tiled_axis};

  const bool one_row = elements.shape.size() == 1;
  if (forced.starts_with("map.elements") || (!one_row && row < width)) return {width, Fit::elements};
  if (!one_row && (forced.starts_with("map.ragged") || row % width != 0)) return {width, Fit::ragged};
  const bool of_one_byte = elements.operands.size() == 1 && size_of(elements.operands[0].dtype) == 1 &&
                           elements.operands[0].is_plain() && is_dense(elements.shape, elements.operands[0].strides);
  const bool checks = std::ranges::count(elements.tape.steps, Step::Kind::check, &Step::kind) > 0;
  // A table pays once the tape does more than convert.
  const bool worth_table = forced == "map.table" || (forced != "map.vectors" && elements.tape.steps.size() > 3);
  return {width, Fit::vectors, of_one_byte && size <= 4 && worth_table && !checks};
}

// The vectors between an invocation's runs: a whole number of every broadcast operand's period, or else all of them.
std::int64_t vector_step_for(const Map& map, const Layout& layout, std::int64_t vectors, std::string_view forced) {
  const Elements& elements = map.elements;
  std::int64_t period = 1;
  for (const Operand& operand : elements.operands) {
    if (!is_dense(elements.shape, operand.strides))
      period = std::max(period, period_of(elements.shape, operand.strides));
  }
  const std::int64_t step = round_up(ceil_div(vectors, shared_runs), period / std::gcd(period, layout.width));
  const bool pays = vectors >= fewest_vectors_to_share || forced.ends_with("+runs");
  return period > 1 && pays && map.fills_densely() && !layout.tiled_axis && step * (shared_runs - 1) < vectors
             ? step
             : vectors;
}

// Declares the uniforms of map_tiles.wgsl, and returns the number of workgroups.
std::int64_t declare_tiles(Shader& shader, const Shape& shape, std::size_t axis, int width) {
  const std::int64_t across = shape.back() / width;
  const std::int64_t between = element_count(std::span(shape).subspan(axis + 1)) / shape.back();
  shader.uniform("across", across);
  shader.uniform("down", shape[axis]);
  shader.uniform("between", between);
  shader.uniform("tiles_across", ceil_div(across, 8));
  shader.uniform("tiles_down", ceil_div(shape[axis], 32));
  return element_count(std::span(shape).first(axis)) * between * ceil_div(across, 8) * ceil_div(shape[axis], 32);
}

// The statements that compute a map's runs from `vector` on.
struct Statements {
  std::string loads;
  std::string body;
};

// What they declare has names that start with `name`. `written` is how much to bind of a buffer that the map does not
// fill, if more than its own part.
Statements statements_for(Shader& shader, const std::string& name, const Map& map, const Layout& layout, Range range,
                          bool shares_runs, std::optional<Extent> written) {
  const Elements& elements = map.elements;
  const Operand& to = map.destination;
  const int width = layout.width;
  Loader loader(shader, name, elements, range, width, layout.fit);
  const std::string end = shader.uniform(name + "_end", range.end);

  Lines loads;
  std::vector<Loader::Run> runs;
  std::vector<Texts> columns(elements.operands.size());
  Texts conditions;
  for (int index = 0; index < (shares_runs ? shared_runs : 1); ++index) {
    Loader::Run& run =
        runs.emplace_back(Loader::Run{loads, fmt::format("run{}", index),
                                      index == 0 ? "vector" : fmt::format("vector + {}u * u.vector_step", index)});
    for (std::size_t k = 0; k < columns.size(); ++k) {
      const bool repeats = index > 0 && !is_dense(elements.shape, elements.operands[k].strides);
      std::ranges::move(repeats ? Texts(columns[k].begin(), columns[k].begin() + width) : loader.load(k, run),
                        std::back_inserter(columns[k]));
    }
    for (int i = 0; i < width; ++i)
      conditions.push_back(fmt::format("({}) * {}u + {}u < {}", run.vector, width, i, end));
  }

  Lines body;
  Texts results;
  for (int i = 0; layout.table && i < width; ++i)
    results.push_back(body.let(fmt::format("y{}", i), fmt::format("look_up({})", columns[0][i])));
  if (!layout.table) results = apply_tape(shader, body, name, elements, columns, conditions);

  if (map.fills_densely()) {
    const Storage output = bind_output(shader, name + "_output", to.buffer, to.dtype, range, width);
    const std::string start = shader.uniform(name + "_output_start", output.first / width);
    for (std::size_t index = 0; index < runs.size(); ++index) {
      if (index > 0) body.add(fmt::format("if (!({})) {{\n  return;\n}}", conditions[index * width]));
      store_vector(body, shader, output, fmt::format("{} - {}", runs[index].vector, start),
                   Texts(results.begin() + index * width, results.begin() + (index + 1) * width));
    }
  } else {
    const Storage output = bind_destination(shader, name + "_output", to.buffer, to.dtype,
                                            written.value_or(extent_of(elements, to, range)), width);
    const std::string offset = shader.uniform(name + "_output_start", to.offset - output.first) +
                               loader.indexer().terms(to, loader.coordinates(runs[0], 0));
    store_exactly(body, output, fmt::format("({}) / {}u", offset, width), results);
  }
  return {loads.text(), body.text()};
}

Dispatch map_dispatch(const Map& map, const Target& target, Range range) {
  const Elements& elements = map.elements;
  const Layout layout = layout_for(map, range.size() == elements.size(), target.forced_variant);
  const int width = layout.width;
  const std::int64_t vectors = ceil_div(range.size(), width);
  const std::int64_t step = vector_step_for(map, layout, vectors, target.forced_variant);
  Shader shader(target);
  const auto [loads, body] = statements_for(shader, "element", map, layout, range, step < vectors, std::nullopt);
  shader.uniform("first_vector", range.first / width);
  shader.uniform("vector_step", step);
  const std::int64_t groups = layout.tiled_axis ? declare_tiles(shader, elements.shape, *layout.tiled_axis, width)
                                                : ceil_div(step, workgroup_size);
  const std::string_view name = layout.table ? "table"
                                : layout.tiled_axis
                                    ? "tiles"
                                    : std::array{"vectors", "ragged", "elements"}[static_cast<int>(layout.fit)];
  return std::move(shader).finish(fmt::format("map.{}{}", name, step < vectors ? "+runs" : ""),
                                  layout.table        ? table_skeleton
                                  : layout.tiled_axis ? tiles_skeleton
                                                      : plain_skeleton,
                                  {{"width", std::to_string(width)}, {"loads", loads}, {"body", body}}, groups);
}

// The operand or destination that needs the largest binding for a range, and its bytes.
std::pair<const Operand*, std::int64_t> largest_window(const Map& map, Range range) {
  std::pair largest{&map.destination,
                    window_bytes(map.destination.dtype, extent_of(map.elements, map.destination, range))};
  for (const Operand& operand : map.elements.operands) {
    const std::int64_t bytes =
        operand.is_plain() ? window_bytes(operand.dtype, extent_of(map.elements, operand, range)) : 0;
    if (bytes > largest.second) largest = {&operand, bytes};
  }
  return largest;
}

// Halves a range of positions until every binding fits the device. False if that does not help enough.
bool split_range(const Map& map, const Target& target, Range range, int halvings_left, std::vector<Range>& ranges) {
  if (largest_window(map, range).second <= target.binding_limit) {
    ranges.push_back(range);
    return true;
  }
  const std::int64_t middle = range.first + round_up(range.size() / 2, binding_alignment);
  return halvings_left > 0 && middle > range.first && middle < range.end &&
         split_range(map, target, {range.first, middle}, halvings_left - 1, ranges) &&
         split_range(map, target, {middle, range.end}, halvings_left - 1, ranges);
}

// The part of a map that has `count` coordinates along an axis, from `start` on.
Map slice_of(Map map, std::size_t axis, std::int64_t start, std::int64_t count) {
  map.elements.shape[axis] = count;
  for (Operand& operand : map.elements.operands) operand.offset += start * operand.strides[axis];
  map.destination.offset += start * map.destination.strides[axis];
  map.is_whole = false;
  return map;
}

}  // namespace

std::optional<Dispatch> bundle_dispatch(std::span<const Map* const> maps, const Graph& graph, const Target& target) {
  Shader shader(target);
  std::string pieces;
  std::int64_t groups = 0;
  for (std::size_t k = 0; k < maps.size(); ++k) {
    const Map& map = *maps[k];
    const Range all{0, map.elements.size()};
    const Layout layout = layout_for(map, true, target.forced_variant);
    if (layout.table || layout.tiled_axis) return std::nullopt;
    // Maps that fill a buffer between them have to share one binding of it.
    const Extent whole{
        0, static_cast<std::int64_t>(graph.buffers[map.destination.buffer].bytes / size_of(map.destination.dtype)) - 1};
    const std::string name = fmt::format("piece{}", k);
    const std::int64_t vectors = ceil_div(all.size(), layout.width);
    const auto [loads, body] = statements_for(shader, name, map, layout, all, false, whole);
    pieces += fill(piece_skeleton, {{"groups", shader.uniform(name + "_groups", ceil_div(vectors, workgroup_size))},
                                    {"vectors", shader.uniform(name + "_vectors", vectors)},
                                    {"loads", loads},
                                    {"body", body}});
    groups += ceil_div(vectors, workgroup_size);
  }
  return std::move(shader).finish("map.bundle", bundle_skeleton, {{"pieces", pieces}}, groups);
}

void add_dispatches(const Map& map, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches) {
  const Shape& shape = map.elements.shape;
  const Range all{0, map.elements.size()};
  const auto [widest, bytes] = largest_window(map, all);
  std::vector<Range> ranges;
  if (split_range(map, target, all,
                  static_cast<int>(std::bit_width(static_cast<std::uint64_t>(bytes / target.binding_limit))) + 2,
                  ranges)) {
    for (const Range range : ranges) dispatches.push_back(map_dispatch(map, target, range));
    return;
  }
  // A transposed operand is spread over every range, so its own outermost axis is halved instead.
  std::size_t axis = 0;
  const auto reach = [&, widest = widest](std::size_t i) { return std::abs(widest->strides[i]) * (shape[i] - 1); };
  for (std::size_t i = 1; i < shape.size(); ++i) axis = reach(i) > reach(axis) ? i : axis;
  if (shape[axis] == 1) fail_to_fit(target, bytes);
  const std::int64_t half = shape[axis] > 32 ? round_up(shape[axis] / 2, 16) : shape[axis] / 2;
  add_dispatches(slice_of(map, axis, 0, half), graph, target, dispatches);
  add_dispatches(slice_of(map, axis, half, shape[axis] - half), graph, target, dispatches);
}

}  // namespace opkiln::webgpu
