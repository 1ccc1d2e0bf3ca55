#include "webgpu/shaders/winograd.hpp"

#include <numeric>

#include "core/error.hpp"
#include "formula/winograd.hpp"
#include "webgpu/shaders/arrays.hpp"
#include "webgpu/shaders/product_layout.hpp"
#include "webgpu/shaders/sums.hpp"
#include "webgpu/shaders/tape_function.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view tile_skeleton =
#include "wgsl/winograd_tile.wgsl.inc"
    ;
constexpr std::string_view points_skeleton =
#include "wgsl/winograd_points.wgsl.inc"
    ;
constexpr std::string_view sums_skeleton =
#include "wgsl/winograd_sums.wgsl.inc"
    ;

constexpr int outputs = 4;
using Method = formula::Winograd<outputs>;
constexpr int taps = Method::taps;
constexpr int side = Method::side;

constexpr std::int64_t most_scratch_bytes = 128 << 20;

// Applies the coefficients along both axes of a square.
Block transformed(Lines& lines, std::string_view name, const auto& coefficients, Block square) {
  for (const std::string_view pass : {"_half", ""}) {
    Block result(coefficients.size());
    for (std::size_t i = 0; i < result.size(); ++i) {
      for (const Texts& row : square) {
        Texts terms;
        for (std::size_t k = 0; k < row.size(); ++k) {
          if (coefficients[i][k] != 0)
            terms.push_back(fmt::format("{}f * {}", static_cast<float>(coefficients[i][k]), row[k]));
        }
        result[i].push_back(lines.let(fmt::format("{}{}{}_{}", name, pass, i, result[i].size()),
                                      fmt::to_string(fmt::join(terms, " + "))));
      }
    }
    square = std::move(result);
  }
  return square;
}

template <class Element>
Block square_of(int size, const Element& element) {
  Block square(size);
  for (int i = 0; i < size * size; ++i) square[i / size].push_back(element(i));
  return square;
}

// The arrays are [points, problems, filters, channels], [points, problems, channels, tiles] and
// [points, problems, filters, tiles]. Rows of tiles are padded to whole quads.
struct Sizes {
  Sizes(const opkiln::Window& window, const Space& space)
      : problems(space.size(batch_group)),
        filters(space.size(row_group)),
        channels(space.size(depth_group) / window.taps()),
        down(ceil_div(window.output[1], outputs)),
        across(ceil_div(window.output[2], outputs)),
        tiles(space.size(column_group) / element_count(window.output) * down * across),
        pitch(round_up(tiles, 4)) {}

  std::int64_t count(std::int64_t rows, std::int64_t columns) const { return side * side * problems * rows * columns; }
  std::array<std::int64_t, 3> counts() const {
    return {count(filters, channels), count(channels, pitch), count(filters, pitch)};
  }

  Product product(int weights, int images, int sums) const {
    return {{side * side * problems},
            filters,
            pitch,
            channels,
            {{weights, DType::float32, 0, {filters * channels, channels, 1}}},
            {{images, DType::float32, 0, {channels * pitch, pitch, 1}}},
            std::nullopt,
            {sums, DType::float32}};
  }

  void declare(Shader& shader, const opkiln::Window& window) const {
    const std::int64_t most = std::ranges::max(counts()) / (side * side);
    for (const auto& [name, value] :
         {std::pair{"filters", filters}, {"channels", channels}, {"down", down}, {"across", across}, {"pitch", pitch}})
      shader.divisor(name, value, most);
    shader.uniform("problems", problems);
    shader.uniform("tiles", tiles);
    shader.uniform("output_y", window.output[1]);
    shader.uniform("output_x", window.output[2]);
    shader.declare(tile_skeleton);
  }

  std::int64_t problems;
  std::int64_t filters;
  std::int64_t channels;
  std::int64_t down;
  std::int64_t across;
  std::int64_t tiles;
  std::int64_t pitch;
};

// Reads a factor from the first tap of a line and a channel on, whether or not that is inside the image.
class Taps {
 public:
  Taps(Shader& shader, Lines& lines, const Matrix& matrix, const std::string& line) : shader_(shader), lines_(lines) {
    const Operand& operand = matrix.space.operand(matrix.name);
    storage_ =
        shader.bind(matrix.name + "_buffer", operand.buffer, operand.dtype, matrix.space.extent(matrix.name), 1, false);
    Texts terms = {shader.uniform(matrix.name + "_start", operand.offset - storage_.first)};
    for (const auto& [group, position] :
         {std::pair<int, std::string>{batch_group, "batch"}, {matrix.lines, line}, {matrix.depth, "channel * 9u"}})
      terms.push_back(matrix.space.offset(shader, matrix.name, group, position));
    lines.let("at", fmt::to_string(fmt::join(terms, " + ")));
  }

  std::string read(int number, std::string_view offset) {
    const std::string raw =
        load_element(lines_, fmt::format("raw{}", number), storage_, fmt::format("at + {}", offset));
    return widened(raw, storage_.dtype, DType::float32, shader_.target());
  }

 private:
  Shader& shader_;
  Lines& lines_;
  Storage storage_;
};

void store_points(Lines& lines, std::string_view array, const Block& square) {
  for (int i = 0; i < side * side; ++i)
    lines.add(fmt::format("store_{}(place + {}u * stride, bitcast<u32>({}));", array, i, square[i / side][i % side]));
}

Dispatch points_dispatch(const opkiln::Window& window, const Space& space, const Array& weights, const Array& images,
                         const Target& target) {
  const Sizes sizes(window, space);
  Shader shader(target, Shader::Division::estimated);
  sizes.declare(shader, window);
  shader.uniform("input_y", window.input[1]);
  shader.uniform("input_x", window.input[2]);
  shader.uniform("pad_y", window.pads[1]);
  shader.uniform("pad_x", window.pads[2]);
  declare_output(shader, "weights", weights);
  declare_output(shader, "images", images);

  Lines of_weights;
  Taps filter(shader, of_weights, left_of(space), "row");
  const std::string step = shader.uniform("tap_stride", space.stride("a", depth_group));
  const Block kernel = square_of(taps, [&](int i) { return filter.read(i, fmt::format("{}u * {}", i, step)); });
  store_points(of_weights, "weights", transformed(of_weights, "point", Method::weights_to_points(), kernel));

  Lines of_images;
  Taps image(shader, of_images, right_of(space), "tile.column");
  const Block patch = square_of(side, [&](int i) {
    const std::string value = image.read(i, fmt::format("{}u * u.input_x + {}u", i / side, i % side));
    return fmt::format("select(0.0, {}, (top + {}u < u.input_y) & (left + {}u < u.input_x))", value, i / side,
                       i % side);
  });
  store_points(of_images, "images", transformed(of_images, "point", Method::inputs_to_points(), patch));

  const std::int64_t image_groups = ceil_div(images.size / (side * side), workgroup_size);
  shader.uniform("image_groups", image_groups);
  Dispatch dispatch = std::move(shader).finish("winograd.points", points_skeleton,
                                               {{"weights", of_weights.text()}, {"images", of_images.text()}},
                                               image_groups + ceil_div(weights.size / (side * side), workgroup_size));
  dispatch.last_part = {weights.buffer, image_groups};
  return dispatch;
}

Dispatch sums_dispatch(const opkiln::Window& window, const Space& space, const Array& products, const Sums& sums,
                       const Target& target) {
  const Sizes sizes(window, space);
  const int width = static_cast<int>(std::gcd(window.output[2], outputs));
  Shader shader(target, Shader::Division::estimated);
  sizes.declare(shader, window);
  declare_input(shader, "products", products);
  declare_sums(shader, sums, space.range("sums"), width);

  Lines transform;
  const Block given = square_of(side, [&](int i) {
    return transform.let(fmt::format("point{}", i),
                         fmt::format("bitcast<f32>(load_products(index + {}u * stride))", i));
  });
  const Block results = transformed(transform, "sum", Method::points_to_outputs(), given);
  Texts rows;
  for (const Texts& row : results) rows.push_back(quad_of(row));

  Lines directly;
  const DotSide filter = lines_of(shader, directly, left_of(space), {"row"}, false);
  const DotSide patches = lines_of(shader, directly, right_of(space), positions_from("column", outputs), false);
  const Texts direct =
      multiply_dots(shader, directly, {"sums", {1}, 1, DType::float32}, filter, patches, "0u", "u.channels * 9u");
  directly.add(fmt::format("return {};", direct[0]));

  Lines store;
  const Texts values = values_of("sums");
  store.let("at", fmt::format("{} + {} + {}", space.offset(shader, "sums", batch_group, "batch"),
                              space.offset(shader, "sums", row_group, "row"),
                              space.offset(shader, "sums", column_group, "tile.column")) +
                      " + y * u.output_x");
  for (int x = 0; x < outputs; x += width) {
    store.add(fmt::format("if (tile.x + {0}u < u.output_x) {{\n  store_sums(at + {0}u, {1});\n}}", x,
                          fmt::join(std::span(values).subspan(x, width), ", ")));
  }
  return std::move(shader).finish("winograd.sums", sums_skeleton,
                                  {{"directly", directly.text()},
                                   {"transform", transform.text()},
                                   {"rows", fmt::to_string(fmt::join(rows, ",\n"))},
                                   {"store", store.text()}},
                                  ceil_div(products.size / (side * side), workgroup_size));
}

}  // namespace

bool suits_winograd(const Product& product, const Space& space, const Target& target) {
  if (!product.window || product.sums.dtype != DType::float32) return false;
  const opkiln::Window& window = *product.window;
  const Shape ones = {1, 1, 1};
  if (window.kernel != Shape{1, taps, taps} || window.strides != ones || window.dilations != ones ||
      window.input[0] != 1 || window.output[0] != 1 || window.pads[0] != 0)
    return false;
  const Sizes sizes(window, space);
  const std::array counts = sizes.counts();
  const std::int64_t bytes = 4 * std::reduce(counts.begin(), counts.end());
  if (bytes > most_scratch_bytes || 4 * std::ranges::max(counts) + buffer_padding > target.binding_limit) return false;
  if (target.forced_variant.starts_with("product.")) return target.forced_variant == "product.winograd";
  // On an H100 the transforms took 7 µs, and a nanosecond for each 2000 bytes. A small gain is not worth the rounding.
  const double transforms = 7000 + static_cast<double>(bytes) / 2000;
  return transforms + nanoseconds_in_tiles(space_of(sizes.product(0, 0, 0))) < 0.9 * nanoseconds_in_tiles(space);
}

void add_winograd(const Product& product, const Space& space, Graph& graph, const Target& target,
                  std::vector<Dispatch>& dispatches) {
  const Sizes sizes(*product.window, space);
  const Array weights = add_scratch(graph, DType::float32, sizes.counts()[0]);
  const Array images = add_scratch(graph, DType::float32, sizes.counts()[1]);
  const Array products = add_scratch(graph, DType::float32, sizes.counts()[2]);
  const Operand& a = product.a.operand;
  if (graph.buffers[a.buffer].role == Buffer::Role::input) {
    graph.buffers[weights.buffer].form = {
        graph.buffers[a.buffer].index,
        fmt::format("Winograd points of {}[{}, {}, {}] by {} from {}", a.dtype, sizes.problems, sizes.filters,
                    sizes.channels, std::span(a.strides).last(2), a.offset)};
  }
  dispatches.push_back(points_dispatch(*product.window, space, weights, images, target));
  add_dispatches(sizes.product(weights.buffer, images.buffer, products.buffer), graph, target, dispatches);
  const auto generate = [&](const Sums& sums) {
    return std::vector{sums_dispatch(*product.window, space, products, sums, target)};
  };
  add_with_epilogue(product.sums, generate, graph, target, dispatches);
}

}  // namespace opkiln::webgpu
