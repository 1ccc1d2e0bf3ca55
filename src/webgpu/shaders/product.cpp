// Products and convolutions, as dispatches of the tiled or the thin core.
#include <map>

#include "core/error.hpp"
#include "webgpu/shaders/arrays.hpp"
#include "webgpu/shaders/product_layout.hpp"
#include "webgpu/shaders/sums.hpp"
#include "webgpu/shaders/symbol.hpp"
#include "webgpu/shaders/winograd.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view tiles_skeleton =
#include "wgsl/product_tiles.wgsl.inc"
    ;
constexpr std::string_view dots_skeleton =
#include "wgsl/product_dots.wgsl.inc"
    ;

// The most memory for the sums of parts.
constexpr std::int64_t most_bytes_of_parts = 32 << 20;

// One dispatch. The sums of part i are `first_part` + i times `size` further on.
class ProductShader {
 public:
  ProductShader(const Space& space, const Sums& sums, std::int64_t part_length, std::int64_t first_part,
                std::int64_t size, const Target& target)
      : space_(space),
        sums_(sums),
        part_length_(part_length),
        parts_(ceil_div(space.size(depth_group), part_length)),
        shader_(target, Shader::Division::estimated) {
    shader_.uniform("depth", space.size(depth_group));
    shader_.uniform("parts", parts_);
    shader_.uniform("part_length", part_length);
    shift_ = fmt::format("({} + part) * {}", shader_.uniform("first_part", first_part), shader_.uniform("size", size));
    positions_ = {space.range("sums").first + first_part * size,
                  space.range("sums").end + (first_part + parts_ - 1) * size};
  }

  Dispatch operator()(const Tiling& tiling) {
    const Matrix b = right_of(space_);
    const bool aligned = space_.has_runs("sums", column_group, 4);
    const bool interleaved = !aligned && !b.has_vectors(column_group, 4);
    const int width = aligned ? 4 : 1;
    const TileSide left = staged(shader_, tiling, left_of(space_), "a_tile", tiling.height(), "first_row");
    const TileSide right = staged(shader_, tiling, b, "b_tile", tiling.width(), "first_column", interleaved);
    declare_tile(shader_, "a_tile", left.pitch);
    declare_tile(shader_, "b_tile", right.pitch);
    declare_sums(shader_, sums_, positions_, width);
    Lines multiply;
    const Block quads = declare_quads(multiply, "sums", tiling, sums_.dtype);
    multiply.add(multiply_tiles(tiling, left, right, quads, sums_.dtype, "begin", "end"));
    const std::string store =
        store_block(shader_, space_, row_group, column_group, tiling.rows_from("first_row"),
                    tiling.columns_from("first_column", interleaved), values_of(quads), width, shift_);
    const std::int64_t groups = count_blocks(row_group, tiling.height(), column_group, tiling.width());
    return std::move(shader_).finish("product.tiles", tiles_skeleton,
                                     {{"lane", std::string(wgsl_type(sums_.dtype))},
                                      {"invocations", std::to_string(tiling.invocations())},
                                      {"height", literal(tiling.height())},
                                      {"width", literal(tiling.width())},
                                      {"place", tiling.place()},
                                      {"multiply", multiply.text()},
                                      {"store", store}},
                                     groups);
  }

  // A space without an "a" adds up the steps of b.
  Dispatch operator()(const DotsLayout& layout) {
    const Matrix few = layout.swapped ? right_of(space_) : left_of(space_);
    const Matrix many = layout.swapped ? left_of(space_) : right_of(space_);
    const Texts rows = positions_from("first_row", layout.few);
    const Texts columns = positions_from("first_column", 4);
    const int width = space_.has_runs("sums", many.lines, 4) ? 4 : 1;
    declare_sums(shader_, sums_, positions_, width);
    Lines multiply;
    const std::int64_t turn = dot_run * (layout.unroll == 1 ? 1 : layout.unroll * layout.teams.lanes);
    const bool has_tail = space_.size(depth_group) % turn != 0 || part_length_ % turn != 0;
    const DotSide ones = [&](const auto&...) {
      return Block{Texts(dot_run, fmt::format("{}(1)", wgsl_type(sums_.dtype)))};
    };
    const DotSide left = space_.has("a") ? lines_of(shader_, multiply, few, rows, false, has_tail) : ones;
    const DotSide right = lines_of(shader_, multiply, many, columns, true, has_tail);
    Block values;
    for (const std::string& quad : multiply_dots(shader_, multiply, {"sums", layout.teams, layout.unroll, sums_.dtype},
                                                 left, right, "begin", "end"))
      values.push_back(values_of(quad));
    const std::string store = store_block(shader_, space_, few.lines, many.lines, rows, columns, values, width, shift_);
    const std::int64_t teams = count_blocks(few.lines, layout.few, many.lines, 4);
    shader_.uniform("teams", teams);
    const std::string entry(entry_point(shader_.target()));
    return std::move(shader_).finish(space_.has("a") ? "product.dots" : "product.merge", dots_skeleton,
                                     {{"few", literal(layout.few)},
                                      {"slots", literal(layout.teams.slots())},
                                      {"slot", layout.teams.slot()},
                                      {"lane", layout.teams.lane()},
                                      {"multiply", multiply.text()},
                                      {"store", store},
                                      {"entry_point", entry}},
                                     layout.teams.groups_for(teams));
  }

 private:
  std::int64_t count_blocks(int rows, int height, int columns, int width) {
    const std::int64_t down = ceil_div(space_.size(rows), height);
    const std::int64_t across = ceil_div(space_.size(columns), width);
    const std::int64_t matrices = space_.size(batch_group) * parts_;
    shader_.divisor("parts", parts_, matrices);
    shader_.divisor("down", down, matrices * down * across);
    shader_.divisor("across", across, matrices * down * across);
    return matrices * down * across;
  }

  const Space& space_;
  const Sums& sums_;
  std::int64_t part_length_;
  std::int64_t parts_;
  Shader shader_;
  Range positions_{};
  std::string shift_;
};

Dispatch whole_dispatch(const Space& space, const Sums& sums, std::int64_t part, std::int64_t size,
                        const Target& target) {
  const ProductLayout layout = layout_for(space, 1, target);
  return std::visit(ProductShader(space, sums, layout.part_length, part, size, target), layout.kernel);
}

// For factors so large that the depth has to be cut. `parts` has the number of each cut, by its first step.
void add_cut_in_depth(const Product& product, const std::vector<Space>& pieces,
                      const std::map<std::int64_t, std::int64_t>& parts, Graph& graph, const Target& target,
                      std::vector<Dispatch>& dispatches) {
  const DType lane = product.sums.dtype;
  const std::int64_t size = product.size();
  const std::int64_t pitch = round_up(size, binding_alignment);
  check_countable(pitch * std::ssize(parts));
  const Array saved = add_scratch(graph, lane, pitch * std::ssize(parts));
  for (const Space& piece : pieces)
    dispatches.push_back(
        whole_dispatch(piece, {saved.buffer, lane}, parts.at(piece.operand("step").offset), pitch, target));
  const auto add_up = [&](const Sums& sums) {
    Elements elements = elements_of(saved);
    elements.shape = {size, std::ssize(parts)};
    elements.operands[0].strides = {1, pitch};
    std::vector<Dispatch> made;
    add_dispatches(Reduce{elements, 1, {"sum"}, elements.tape, sums.buffer}, graph, target, made);
    return made;
  };
  add_before_epilogue(product.sums, add_up, graph, target, dispatches);
}

void add_in_parts(const Product& product, const Space& space, const ProductLayout& layout, Graph& graph,
                  const Target& target, std::vector<Dispatch>& dispatches) {
  const DType lane = product.sums.dtype;
  const std::int64_t size = product.size();
  const std::int64_t parts = ceil_div(product.depth, layout.part_length);
  const Sums saved{add_scratch(graph, lane, parts * size).buffer, lane};
  dispatches.push_back(std::visit(ProductShader(space, saved, layout.part_length, 0, size, target), layout.kernel));
  const Space stacked({size, parts}, {column_group, depth_group}, depth_group + 1,
                      {{"b", {saved.buffer, lane, 0, {1, size}}}, {"sums", counter({1, 0})}});
  const auto merge = [&](const Sums& sums) {
    return std::vector{ProductShader(stacked, sums, parts, 0, size, target)(layout_for_merging(stacked))};
  };
  add_with_epilogue(product.sums, merge, graph, target, dispatches);
}

}  // namespace

void add_dispatches(const Product& product, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches) {
  check_supported(product.sums.dtype);
  check_countable(product.size());
  const std::vector<Space> pieces =
      space_of(product).pieces({batch_group, row_group, column_group, depth_group}, target);
  std::map<std::int64_t, std::int64_t> parts;
  for (const Space& piece : pieces) parts.emplace(piece.operand("step").offset, parts.size());
  if (parts.size() > 1) return add_cut_in_depth(product, pieces, parts, graph, target, dispatches);
  if (pieces.size() == 1) {
    if (suits_winograd(product, pieces[0], target)) return add_winograd(product, pieces[0], graph, target, dispatches);
    const std::int64_t room = std::min(most_bytes_of_parts, target.binding_limit - buffer_padding);
    const ProductLayout layout = layout_for(pieces[0], std::max<std::int64_t>(room / (4 * product.size()), 1), target);
    if (layout.part_length < product.depth) return add_in_parts(product, pieces[0], layout, graph, target, dispatches);
  }
  const auto generate = [&](const Sums& sums) {
    std::vector<Dispatch> made;
    made.reserve(pieces.size());
    for (const Space& piece : pieces) made.push_back(whole_dispatch(piece, sums, 0, 0, target));
    return made;
  };
  add_with_epilogue(product.sums, generate, graph, target, dispatches);
}

}  // namespace opkiln::webgpu
