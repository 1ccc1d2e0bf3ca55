// Folds over each plane, or over each window of it.
#include <cmath>

#include "ops/elementwise.hpp"
#include "ops/norms.hpp"
#include "ops/short_folds.hpp"
#include "ops/windows.hpp"

namespace opkiln {
namespace {

Axes spatial_axes(const Node& node) { return axes_from(2, 2 + static_cast<int>(spatial_shape(node).size())); }

// The axes of the kernel in what taps_of() gives for [batch, channels, input...].
Axes kernel_axes(const Window& window) { return axes_from(2 + window.rank(), 2 + 2 * window.rank()); }

double power_of(Node& node) { return node.version() == 1 ? node.real("p") : static_cast<double>(node.integer("p")); }

Values global_average_pool(Node& node) {
  return {mean(node.builder(), node.input(0), spatial_axes(node), node.input(0).dtype)};
}

Values global_lp_pool(Node& node) {
  return {lp_norm(node.builder(), node.input(0), spatial_axes(node), power_of(node), node.input(0).dtype)};
}

Values global_max_pool(Node& node) {
  return {extreme(node.builder(), node.input(0), spatial_axes(node), Extreme::largest, node.input(0).dtype)};
}

// For each output along an axis, how many of its taps lie from `low` up to `end`, but at least 1.
std::vector<double> tap_counts(const Window& window, int axis, std::int64_t low, std::int64_t end) {
  std::vector<double> counts(window.output[axis]);
  for (std::int64_t output = 0; output < window.output[axis]; ++output) {
    const std::int64_t first = output * window.strides[axis] - window.pads[axis];
    const auto taps_before = [&](std::int64_t place) {
      return std::min(ceil_div(std::max<std::int64_t>(place - first, 0), window.dilations[axis]), window.kernel[axis]);
    };
    counts[output] = static_cast<double>(std::max<std::int64_t>(taps_before(end) - taps_before(low), 1));
  }
  return counts;
}

Values average_pool(Node& node) {
  Builder& builder = node.builder();
  const Value& x = node.input(0);
  const PaddedWindow window = window_of(node, spatial_shape(node));
  const bool counts_pads = node.flag("count_include_pad");
  const Value sums = builder.slide("sum", x, window);
  if (sums.size() == 0) return {builder.empty(x.dtype, sums.shape)};
  double same = 1;
  std::optional<Expr> varying;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const std::vector<double> counts = tap_counts(window, axis, counts_pads ? -window.pads[axis] : 0,
                                                  window.input[axis] + (counts_pads ? window.end_pads[axis] : 0));
    if (std::ranges::min(counts) == std::ranges::max(counts)) {
      same *= counts[0];
      continue;
    }
    const Expr line = along(table_of(builder, counts, sums.dtype), axis, window.rank());
    varying = varying ? *varying * line : line;
  }
  const Expr count = !varying ? Expr(same) : same == 1 ? *varying : *varying * same;
  return {builder.map((sums / count).to(x.dtype))};
}

// The position in x of the first element of each window that is its maximum, or -1 if it has only padding.
Value indices_of_maxima(Builder& builder, const Value& x, Value maxima, const Window& window, bool column_major) {
  const Shape shape = maxima.shape;
  const std::int64_t plane = element_count(window.input);
  for (int axis = 0; axis < window.rank(); ++axis) maxima = maxima.unsqueezed(maxima.rank());
  const Value places = builder.reshape(builder.map(coordinate({plane}, 0)), window.input);
  const auto marked = [&](const Expr& place) {
    return formula_of("index_if_extreme", {taps_of(x, window, 0), maxima, place})
        .keeping_subnormals(reaches_subnormals(x.dtype));
  };
  // The places are counted in x's own lanes where those hold them exactly.
  const Expr taps = taps_of(places, window, plane);
  const Expr candidates = plane <= 1 << 24 ? marked(taps) : choose(marked(0), Expr(plane, places.dtype), taps);
  const Expr first = fold_terms(builder, "minimum", candidates, x.rank(), x.rank() + window.rank()).to(places.dtype);
  Expr place = first;
  if (column_major && plane > 0) {
    const Shape strides = dense_strides(window.input);
    place = Expr(0.0, places.dtype);
    for (int axis = window.rank(); axis-- > 0;)
      place = formula_of("remainder", {first / strides[axis], window.input[axis]}) + place * window.input[axis];
  }
  const Expr planes = Expr(coordinate(shape, 0)).to(DType::int64) * shape[1] + coordinate(shape, 1);
  return builder.map(choose(formula_of("less", {first, plane}), planes * plane + place, -1));
}

Values max_pool(Node& node) {
  Builder& builder = node.builder();
  const Value& x = node.input(0);
  const Window window = window_of(node, spatial_shape(node));
  const bool column_major = node.flag("storage_order");
  // Float16 holds every byte, and has the fast kernels.
  const Value real = is_float(x.dtype) ? x : computed(builder, x, DType::float16);
  const Value maxima = builder.slide("maximum", real, window);
  Values outputs = {computed(builder, maxima, x.dtype)};
  if (node.wanted_outputs() > 1) outputs.push_back(indices_of_maxima(builder, real, maxima, window, column_major));
  return outputs;
}

Values lp_pool(Node& node) {
  Builder& builder = node.builder();
  const Value& x = node.input(0);
  const Window window = window_of(node, spatial_shape(node));
  const Value norms = lp_norm(builder, taps_of(x, window, 0), kernel_axes(window), power_of(node), x.dtype);
  return {builder.reshape(norms, leading(norms.shape, window.rank()))};
}

// Divides each element by a power of the sum of the squares of its neighbours along the channels.
Values lrn(Node& node) {
  Builder& builder = node.builder();
  const Value& x = node.input(0);
  const std::int64_t size = node.integer("size");
  require(x.rank() >= 2, "X has shape {}, but needs a batch and channels", x.shape);
  require(size > 0, "size is {}, but must be positive", size);
  const std::int64_t channels = x.shape[1];
  const std::int64_t before = std::min((size - 1) / 2, channels);
  const Shape plane = {channels, element_count(trailing(x.shape, 2))};
  const Window window{plane, plane, {before + 1 + std::min(size / 2, channels), 1}, {1, 1}, {1, 1}, {before, 0}};
  const Value squares = builder.reshape(builder.map(Expr(x) * x), joined({x.shape[0], 1}, plane));
  const Value sums = builder.reshape(builder.slide("sum", squares, window), x.shape);
  const Expr base = sums * Expr(node.real("alpha") / static_cast<double>(size)) + node.real("bias");
  const double beta = node.real("beta");
  // Nearly every network has this beta, and two roots cost far less than a power.
  const Expr root = formula_of("rsqrt", {base});
  const Expr factor = beta == 0.75 ? root * formula_of("sqrt", {root}) : formula_of("power", {base, -beta});
  return {builder.map((factor * x).to(x.dtype))};
}

const OperatorFamily family([]() -> OperatorTable {
  return {
      {"AveragePool", average_pool},
      {"GlobalAveragePool", global_average_pool},
      {"GlobalLpPool", global_lp_pool},
      {"GlobalMaxPool", global_max_pool},
      {"LRN", lrn},
      {"LpPool", lp_pool},
      {"MaxPool", max_pool},
  };
});

}  // namespace
}  // namespace opkiln
