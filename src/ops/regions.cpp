// Operators that sample images at places that another input gives. They read whole runs of channels, so the channels
// come last while they work.
#include "ops/sampling.hpp"
#include "ops/short_folds.hpp"
#include "ops/windows.hpp"

namespace opkiln {
namespace {

// [batch, spatial..., channels], which is copied to that order if `reads` elements will repay it.
Value channels_last(Builder& builder, const Value& x, double reads) {
  Axes order = axes_from(0, x.rank());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return reads >= static_cast<double>(x.size()) ? builder.map(x.permuted(order)) : x.permuted(order);
}

// The taps of every output, moved by the offsets and scaled by the mask, as [batch, output..., kernel..., offset
// groups, channels of each], for `rows` of the first axis of outputs. `images` has the channels last, in their groups.
Expr deformed_taps(Node& node, const Value& images, const Window& whole, std::int64_t first_row, std::int64_t rows,
                   std::int64_t offset_groups) {
  Window window = whole;
  window.output[0] = rows;
  window.pads[0] -= first_row * window.strides[0];
  Builder& builder = node.builder();
  const Value& x = node.input(0);
  const int rank = window.rank();
  const Shape shape =
      joined(joined(joined({x.shape[0]}, window.output), window.kernel), {offset_groups, x.shape[1] / offset_groups});
  // An input with `count` values for each tap, which take the place of the channels.
  const auto per_tap = [&](std::size_t index, std::int64_t count) {
    const Value& given = shaped_input(
        node, index, joined({x.shape[0], element_count({{offset_groups, window.taps(), count}})}, whole.output));
    const Value split = builder.reshape(given.sliced(2, first_row, rows), {x.shape[0], offset_groups, window.taps(),
                                                                           count, element_count(window.output)});
    return builder.reshape(split.permuted({0, 4, 2, 1, 3}), joined(leading(shape, 1), {count}));
  };
  const Value offsets = per_tap(2, rank);
  const std::optional<Value> mask = node.has_input(4) ? std::optional(per_tap(4, 1)) : std::nullopt;
  if (x.size() == 0) return Expr(Number(0.0), lane_of(x.dtype)).broadcast_to(shape);

  const int last = 2 * rank + 2;
  std::vector<Expr> at(images.rank(), coordinate(shape, 0));
  at[rank + 1] = coordinate(shape, last - 1);
  at[rank + 2] = coordinate(shape, last);
  std::vector<std::vector<Tap>> taps(images.rank());
  for (int axis = 0; axis < rank; ++axis) {
    const Value regular = window.tap_coordinate(axis).unsqueezed(2 * rank).unsqueezed(2 * rank);
    taps[1 + axis] = linear_taps(Expr(offsets.sliced(last, axis, 1)) + regular, window.input[axis]);
  }
  for (Tap& tap : taps[1]) tap.weight = mask ? tap.weight * *mask : tap.weight;
  return interpolated(images, at, taps);
}

Values deform_conv(Node& node) {
  Builder& builder = node.builder();
  const Shape input = spatial_shape(node);
  const Value& x = node.input(0);
  const Value& w = node.input(1);
  const std::int64_t groups = groups_of(node, 1);
  const std::int64_t offset_groups = node.integer("offset_group");
  require(offset_groups > 0 && x.shape[1] % offset_groups == 0,
          "offset_group is {}, but must be a positive divisor of X's {} channels", offset_groups, x.shape[1]);
  const Window window = window_of(node, input, trailing(w.shape, 2));
  const std::int64_t depth = window.taps() * w.shape[1];
  const std::int64_t in_row =
      element_count(joined(joined({x.shape[0], x.shape[1]}, trailing(window.output, 1)), window.kernel));
  const double reads = static_cast<double>(in_row) * static_cast<double>(window.output[0]);
  const Value images = in_groups(builder, channels_last(builder, x, reads), window.rank() + 1, offset_groups);
  const Value filters = builder.reshape(channels_last(builder, w, 0), {groups, w.shape[0] / groups, depth});
  const Value y = builder.empty(x.dtype, joined({x.shape[0], w.shape[0]}, window.output));
  // The taps are sampled a band of rows at a time, so they never all exist at once.
  constexpr std::int64_t most_taps = 1 << 21;
  const std::int64_t band = std::max<std::int64_t>(most_taps / std::max<std::int64_t>(in_row, 1), 1);
  for (std::int64_t row = 0; row < window.output[0]; row += band) {
    const Value part = y.sliced(2, row, std::min(band, window.output[0] - row));
    const std::int64_t outputs = element_count(trailing(part.shape, 2));
    const Value taps =
        builder.reshape(builder.map(deformed_taps(node, images, window, row, part.shape[2], offset_groups)),
                        {x.shape[0], outputs, window.taps(), groups, w.shape[1]});
    const Value columns = builder.reshape(taps.permuted({0, 3, 1, 2, 4}), {x.shape[0], groups, outputs, depth});
    builder.store(
        part, biased(node, builder.reshape(transposed(builder.multiply(columns, transposed(filters))), part.shape), 3));
  }
  return {y};
}

// RoiAlign works over [samples down, samples across, regions, bins down, bins across, channels].
constexpr int region_rank = 6;

// The samples of each bin along one axis.
struct BinSamples {
  Value counts;  // For each region.
  Value points;
  Value used;  // Whether the bin has that sample.
};

BinSamples samples_along(Node& node, int axis, std::int64_t bins, bool half_pixel) {
  Builder& builder = node.builder();
  const std::int64_t size = node.input(0).shape[2 + axis];
  const auto edge = [&](int column) {
    const Value edges = along(builder.reshape(node.input(1).sliced(1, column, 1), {node.input(1).shape[0]}), 0, 4);
    return Expr(edges) * node.real("spatial_scale") - (half_pixel ? 0.5 : 0);
  };
  const Expr start = edge(1 - axis);
  const Expr extent = edge(3 - axis) - start;
  const Expr bin = (half_pixel ? extent : formula_of("maximum", {extent, 1})) / static_cast<double>(bins);
  const std::int64_t ratio = node.integer("sampling_ratio");
  const Value counts = builder.map(ratio > 0 ? Expr(ratio, bin.dtype()).broadcast_to(bin.shape())
                                             : formula_of("maximum", {formula_of("ceil", {bin}), 0}));
  const auto numbered = [&](int at, std::int64_t count) {
    Shape shape(region_rank, 1);
    shape[at] = count;
    return Expr(coordinate(shape, at)).to(bin.dtype());
  };
  const Expr first = start + numbered(3 + axis, bins) * bin;
  std::int64_t most = ratio;
  Expr skipped = 0;
  if (ratio == 0) {
    // These samples are more than half an element apart. So however large a region is, this many reach from before the
    // image to past it, and the others add nothing.
    const Value needed = builder.reduce(
        {"maximum"}, formula_of("if_less", {0, counts, counts, 0}), {0},
        [&](const Expr& count) { return formula_of("clip", {count, 1, 2 * size + 8}).to(index_type(4 * size)); });
    most = node.known_integer(needed);
    const Expr before = formula_of("floor", {(-1 - first) * counts / bin}) - 1;
    skipped = formula_of("if_less", {most, counts, formula_of("clip", {before, 0, counts - Expr(most)}), 0});
  }
  const Expr sample = numbered(axis, most) + skipped;
  return {counts, builder.map(first + (sample + 0.5) * bin / counts),
          builder.map(formula_of("less", {sample, counts}))};
}

// A point within one element of the image takes its edge, and one further out counts as 0.
std::vector<Tap> edge_taps(const BinSamples& samples, std::int64_t size) {
  const Expr point = samples.points;
  const Expr counts = samples.used * formula_of("less_equal", {-1, point}) * formula_of("less_equal", {point, size});
  const auto [index, past] =
      split_point(formula_of("where", {counts, formula_of("clip", {point, 0, size - 1}), 0}), size);
  return {{index, (1 - past) * counts}, {formula_of("minimum", {index + 1, size - 1}), past * counts}};
}

// For samples that are at most an element apart, one tap for each element that they touch, with the sum of its weights.
// That is about half as many as two for each sample.
std::vector<Tap> merged_taps(Builder& builder, const std::vector<Tap>& pair, int axis, std::int64_t size) {
  const Value first =
      builder.reduce({"minimum"}, choose(pair[0].weight + pair[1].weight, pair[0].index, size - 1), {axis}, as_it_is);
  Shape shape(region_rank, 1);
  shape[axis] = std::min(pair[0].index.shape()[axis] + 1, size);
  // With the elements on an axis before the samples'.
  const Expr element = coordinate(joined({shape[axis]}, Shape(region_rank, 1)), 0) + Expr(first);
  const auto share = [&](const Tap& tap) { return tap.weight * formula_of("equal", {tap.index, element}); };
  const Value sums = builder.reduce({"sum"}, share(pair[0]) + share(pair[1]), {1 + axis}, as_it_is);
  shape = trailing(sums.shape, 1);
  shape[axis] = sums.shape[0];
  return {{formula_of("minimum", {coordinate(shape, axis) + Expr(first), size - 1}), builder.reshape(sums, shape)}};
}

// ONNX's tests pin this for the mode "max", and not the interpolated sample.
Expr largest_corner(const Value& images, const std::vector<Expr>& at, const std::vector<std::vector<Tap>>& taps) {
  Expr largest = -INFINITY;
  for_each_corner(images, at, taps, [&](const Expr& weight, const Expr& element) {
    largest = formula_of("maximum", {largest, formula_of("add_weighted", {0, weight, element})});
  });
  return largest;
}

Values roi_align(Node& node) {
  Builder& builder = node.builder();
  const Value& x = node.input(0);
  require(x.rank() == 4 && node.input(2).rank() == 1,
          "X has shape {} and batch_indices has shape {}, but they need 4 axes and 1", x.shape, node.input(2).shape);
  const std::int64_t regions = node.input(2).size();
  shaped_input(node, 1, {regions, 4});
  const Shape shape = {regions, node.integer("output_height"), node.integer("output_width"), x.shape[1]};
  require(shape[1] > 0 && shape[2] > 0, "output_height is {} and output_width is {}, but both must be positive",
          shape[1], shape[2]);
  const std::int64_t ratio = node.integer("sampling_ratio");
  require(ratio >= 0, "sampling_ratio is {}, but cannot be negative", ratio);
  const bool averages = option_of(node, "mode", {"avg", "max"}) == 0;
  const bool half_pixel = option_of(node, "coordinate_transformation_mode", {"output_half_pixel", "half_pixel"}) == 1;
  node.ignore("spatial_scale");
  if (element_count(shape) == 0) return {builder.empty(x.dtype, shape).permuted({0, 3, 1, 2})};

  const BinSamples down = samples_along(node, 0, shape[1], half_pixel);
  const BinSamples across = samples_along(node, 1, shape[2], half_pixel);
  const Shape samples = {down.points.shape[0], across.points.shape[1]};
  const Value images = channels_last(builder, x, 4 * static_cast<double>(element_count(joined(samples, shape))));
  const Value image = builder.map(checked_index(along(node.input(2), 0, 4), x.shape[0], "RoiAlign: batch_indices"));
  const std::vector<Expr> at = {image, 0, 0, coordinate(shape, 3)};
  std::vector<std::vector<Tap>> taps = {{}, edge_taps(down, x.shape[2]), edge_taps(across, x.shape[3]), {}};
  for (int axis = 0; axis < 2 && averages && ratio == 0; ++axis)
    taps[1 + axis] = merged_taps(builder, taps[1 + axis], axis, x.shape[2 + axis]);
  const Expr terms = averages ? interpolated(images, at, taps)
                              : choose(Expr(down.used) * across.used, largest_corner(images, at, taps), -INFINITY);
  const Expr folded = fold_terms(builder, averages ? "sum" : "maximum", terms, 0, 2);
  const Expr count = Expr(down.counts) * across.counts;
  const Expr y = formula_of("if_less", {0, count, averages ? folded / count : folded, 0});
  return {builder.map(y.to(x.dtype)).permuted({0, 3, 1, 2})};
}

const OperatorFamily family([]() -> OperatorTable { return {{"DeformConv", deform_conv}, {"RoiAlign", roi_align}}; });

}  // namespace
}  // namespace opkiln
