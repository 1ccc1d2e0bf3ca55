// Pooling and depthwise convolution. An invocation loads what a block of neighbouring windows covers, once.
#include <map>
#include <numeric>

#include "core/error.hpp"
#include "webgpu/shaders/library.hpp"
#include "webgpu/shaders/sums.hpp"
#include "webgpu/shaders/tape_function.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view skeleton =
#include "wgsl/sliding.wgsl.inc"
    ;

constexpr int y_axis = 1;
constexpr int x_axis = 2;
// The space has a group for each axis of the output, and a coordinate along it by these names.
constexpr std::array axis_names = {"z", "y", "x"};
constexpr int z_group = 1;
constexpr int y_group = 2;
constexpr int x_group = 3;
constexpr int tap_group = 4;

// These bound a shader's length: the taps that are written out, and those times the outputs of a block.
constexpr std::int64_t most_unrolled_taps = 64;
constexpr std::int64_t most_unrolled_terms = 800;
// Blocks are only as tall as leaves this many invocations. On an H100, small tensors took up to a quarter longer in the
// tallest ones.
constexpr std::int64_t fewest_invocations = 1 << 15;

struct Layout {
  std::array<std::int64_t, 3> unrolled = {1, 1, 1};  // The kernel's size along each axis whose taps are written out.
  int rows = 1;
  int columns = 1;
  int load_width = 1;
};

Layout layout_for(const Sliding& sliding, const Space& space, std::string_view forced) {
  const opkiln::Window& window = sliding.window;
  Layout layout;
  if (forced == "sliding.loop" || window.kernel[x_axis] > most_unrolled_taps) return layout;
  layout.unrolled[x_axis] = window.kernel[x_axis];
  const auto [first, end] = space.range("x");
  layout.columns = static_cast<int>(
      std::gcd(std::gcd(window.output[x_axis], std::gcd(first, end)), window.strides[x_axis] == 1 ? 4 : 2));
  const std::int64_t width = std::gcd(std::gcd(4, layout.columns * window.strides[x_axis]),
                                      std::gcd(window.input[x_axis], sliding.input.offset));
  if (width * size_of(sliding.input.dtype) >= 4) layout.load_width = static_cast<int>(width);
  const std::int64_t taps = window.kernel[y_axis] * window.kernel[x_axis];
  if (taps > most_unrolled_taps) return layout;
  layout.unrolled[y_axis] = window.kernel[y_axis];
  // Rows pay by the loads that they share. Vectors cost so little that 3 x 3 windows were fastest with one or two.
  const bool cheap = layout.load_width == 4 && taps <= 9;
  const std::int64_t useful = (cheap ? 2 : 8) / std::min<std::int64_t>(window.strides[y_axis], 2);
  const std::int64_t parallel = forced == "sliding.blocks" ? 8 : sliding.size() / layout.columns / fewest_invocations;
  const std::int64_t tallest =
      std::clamp<std::int64_t>(std::min(parallel, most_unrolled_terms / (taps * layout.columns)), 1, useful);
  layout.rows = static_cast<int>(ceil_div(space.size(y_group), ceil_div(space.size(y_group), tallest)));
  return layout;
}

class SlidingShader {
 public:
  SlidingShader(const Sliding& sliding, const Space& space, const Target& target)
      : sliding_(sliding),
        window_(sliding.window),
        space_(space),
        layout_(layout_for(sliding, space, target.forced_variant)),
        shader_(target, Shader::Division::estimated),
        input_(bind("input", layout_.load_width)) {}

  Dispatch build(const Sums& sums) && {
    std::int64_t turns = 1;
    for (int axis = 0; axis < window_.rank(); ++axis) {
      const auto declare = [&](std::string_view name, std::int64_t value) {
        shader_.uniform(fmt::format("{}_{}", name, axis_names[axis]), value);
      };
      declare("input", window_.input[axis]);
      declare("output", window_.output[axis]);
      declare("first", space_.range(axis_names[axis]).first);
      declare("stride", window_.strides[axis]);
      declare("dilation", window_.dilations[axis]);
      declare("pad", window_.pads[axis]);
      declare("turns", window_.kernel[axis] / layout_.unrolled[axis]);
      turns *= window_.kernel[axis] / layout_.unrolled[axis];
    }
    const std::int64_t down = ceil_div(space_.size(y_group), layout_.rows);
    const std::int64_t across = space_.size(x_group) / layout_.columns;
    const std::int64_t blocks = space_.size(batch_group) * space_.size(z_group) * down * across;
    shader_.divisor("across", across, blocks);
    shader_.divisor("down", down, blocks / across);
    shader_.divisor("slices", space_.size(z_group), blocks / across / down);
    shader_.uniform("end_y", space_.range("y").end);
    shader_.uniform("input_start", sliding_.input.offset - input_.first);
    shader_.uniform("blocks", blocks);
    shader_.uniform("nothing", sliding_.fold == "sum" ? 0.0 : -INFINITY, DType::float32);
    declare_sums(shader_, sums, space_.range("sums"), layout_.columns);

    Lines start;
    start.let("plane", start_of("plane", 0));
    const Texts weights = load_weights(start);
    Lines store;
    for (int i = 0; i < layout_.rows; ++i) {
      Texts row;
      for (int j = 0; j < layout_.columns; ++j) {
        start.add(fmt::format("var {} = u.nothing;", row.emplace_back(fmt::format("sum{}_{}", i, j))));
        fold_window(row.back(), i, j, weights, turns > 1);
      }
      store.add(fmt::format("if (y + {0}u < u.end_y) {{\n  store_sums(position + {0}u * u.output_x, {1});\n}}", i,
                            fmt::join(row, ", ")));
    }
    return std::move(shader_).finish(turns > 1 ? "sliding.loop" : "sliding.blocks", skeleton,
                                     {{"rows", literal(layout_.rows)},
                                      {"columns", literal(layout_.columns)},

                                      {"start", start.text()},
                                      {"turns", turns > 1 ? shader_.uniform("turns", turns) : "1u"},
                                      {"loads", loads_.text()},
                                      {"folds", folds_.text()},
                                      {"store", store.text()}},
                                     ceil_div(blocks, workgroup_size));
  }

 private:
  Storage bind(const std::string& name, int width) {
    const Operand& operand = space_.operand(name);
    return shader_.bind(name, operand.buffer, operand.dtype, space_.extent(name), width, false);
  }

  std::string start_of(const std::string& name, std::int64_t first) {
    const std::string start = shader_.uniform(name + "_start", space_.operand(name).offset - first);
    return start + " + " + space_.offset(shader_, name, batch_group, "batch");
  }

  // Those of one turn.
  Texts load_weights(Lines& start) {
    if (!sliding_.weights) return {};
    const Storage storage = bind("weights", 1);
    start.let("weights_at", start_of("weights", storage.first));
    const std::int64_t count = element_count(layout_.unrolled);
    Texts weights;
    for (int tap = 0; tap < count; ++tap) {
      const std::string raw = load_element(loads_, fmt::format("weight{}", tap), storage,
                                           fmt::format("weights_at + turn * {}u + {}u", count, tap));
      weights.push_back(widened(raw, storage.dtype, DType::float32, shader_.target()));
    }
    return weights;
  }

  // The input this far below and right of the block's first tap. Rows are whole vectors, so each is inside or outside.
  const std::string& element(std::int64_t down, std::int64_t right) {
    const int width = layout_.load_width;
    const std::int64_t within = ((right - window_.pads[x_axis]) % width + width) % width;
    const std::int64_t first = right - within;
    Texts& values = loaded_[{down, first}];
    if (values.empty()) {
      const std::string name = fmt::format("vector{}", loaded_.size());
      const std::string row = fmt::format("(top + {}u)", down);
      const std::string column = fmt::format("(left {} {}u)", first < 0 ? '-' : '+', std::abs(first));
      loads_.let(name + "_exists", fmt::format("inside & ({} < u.input_y) & ({} < u.input_x)", row, column));
      const std::string index = fmt::format("slice_at + {} * u.input_x + {}", row, column);
      for (const std::string& raw : load_lazily(loads_, name, input_, index, width)) {
        values.push_back(folds_.let(fmt::format("{}_{}", name, values.size()),
                                    fmt::format("select(u.nothing, {}, {}_exists)",
                                                widened(raw, input_.dtype, DType::float32, shader_.target()), name)));
      }
    }
    return values[within];
  }

  std::string combined(const std::string& a, const std::string& b) const {
    return sliding_.fold == "sum" ? a + " + " + b
                                  : fmt::format("{}({}, {})", function_name("maximum", DType::float32), a, b);
  }

  // Without weights, each row of taps is folded by itself, and windows that share the row share that.
  void fold_window(const std::string& sum, int i, int j, const Texts& weights, bool continues) {
    const auto [ignored, height, width] = layout_.unrolled;
    for (int y = 0; y < height; ++y) {
      const std::int64_t down = i * window_.strides[y_axis] + y * window_.dilations[y_axis];
      const auto tap = [&](int x) {
        return element(down, j * window_.strides[x_axis] + x * window_.dilations[x_axis]);
      };
      if (!weights.empty()) {
        for (int x = 0; x < width; ++x)
          folds_.add(fmt::format("{0} = fma({1}, {2}, {0});", sum, weights[y * width + x], tap(x)));
        continue;
      }
      std::string& row = folded_rows_[{down, j}];
      if (row.empty()) {
        row = tap(0);
        for (int x = 1; x < width; ++x) row = folds_.let(fmt::format("row{}_{}_{}", down, j, x), combined(row, tap(x)));
      }
      folds_.add(fmt::format("{} = {};", sum, y > 0 || continues ? combined(sum, row) : row));
    }
  }

  const Sliding& sliding_;
  const opkiln::Window& window_;
  const Space& space_;
  Layout layout_;
  Shader shader_;
  Storage input_;
  Lines loads_;
  Lines folds_;
  std::map<std::pair<std::int64_t, std::int64_t>, Texts> loaded_;
  std::map<std::pair<std::int64_t, int>, std::string> folded_rows_;
};

// Over [batch, channels, outputs..., taps...].
Space space_of(const Sliding& sliding) {
  const opkiln::Window& window = sliding.window;
  const Shape outputs = joined({{sliding.batch, sliding.channels}, window.output});
  const Shape shape = joined({outputs, window.kernel});
  const auto restrided = [&](Operand operand, Shape strides) {
    strides.resize(shape.size());
    operand.strides = std::move(strides);
    return operand;
  };
  const std::int64_t plane = element_count(window.input);
  const Operand planes = restrided(sliding.input, {sliding.channels * plane, plane});
  Space::Operands operands = {
      {"input", WindowAxes{window, shape.size(), 2, outputs.size()}.taps_of(planes, shape)},
      {"sums", restrided({sliding.sums.buffer, sliding.sums.dtype, 0, {}}, dense_strides(outputs))},
      {"plane", restrided(counter({}), {sliding.channels, 1})}};
  for (int axis = 0; axis < window.rank(); ++axis)
    operands.emplace_back(axis_names[axis], restrided(counter({}), joined({Shape(2 + axis), {1}})));
  if (sliding.weights) {
    const Shape strides = joined({{0, window.taps()}, Shape(window.rank()), dense_strides(window.kernel)});
    operands.emplace_back("weights", restrided(*sliding.weights, strides));
  }
  return {shape,
          {batch_group, batch_group, z_group, y_group, x_group, tap_group, tap_group, tap_group},
          tap_group + 1,
          operands};
}

}  // namespace

void add_dispatches(const Sliding& sliding, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches) {
  check_countable(sliding.size());
  const std::vector<Space> pieces = space_of(sliding).pieces({batch_group, z_group, y_group, x_group}, target);
  const auto generate = [&](const Sums& sums) {
    std::vector<Dispatch> made;
    made.reserve(pieces.size());
    for (const Space& piece : pieces) made.push_back(SlidingShader(sliding, piece, target).build(sums));
    return made;
  };
  add_with_epilogue(sliding.sums, generate, graph, target, dispatches);
}

}  // namespace opkiln::webgpu
