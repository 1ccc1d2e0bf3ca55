// Resize and Upsample. Each axis is resampled by itself, through tables of indices and weights.
#include <cmath>

#include "ops/indices.hpp"
#include "ops/resampling.hpp"

namespace opkiln {
namespace {

// With more taps than this, an axis is a reduction and not one formula.
constexpr std::int64_t most_taps_to_unroll = 4;

// The weighted sum of each output's taps along one axis.
Expr interpolated(Builder& builder, const Value& x, int axis, const Taps& taps) {
  const DType lane = x.dtype == DType::float64 ? x.dtype : DType::float32;
  const std::int64_t size = std::ssize(taps.indices) / taps.count;
  const Value indices = table_of(builder, taps.indices, index_type(x.shape[axis]));
  const Value weights = table_of(builder, taps.weights, lane);
  if (taps.count > most_taps_to_unroll) {
    Shape shape = x.shape;
    shape[axis] = size;
    shape.insert(shape.begin() + axis, taps.count);
    const auto by_tap = [&](const Value& table) {
      return along(builder.reshape(table, {taps.count, size}), axis, x.rank());
    };
    std::vector<Expr> at = coordinates(shape);
    *at.erase(at.begin() + axis) = by_tap(indices);
    const Value sums =
        builder.reduce({"sum"}, by_tap(weights) * element_at(x, at), {axis}, [](const Expr& sum) { return sum; });
    shape.erase(shape.begin() + axis);
    return builder.reshape(sums, shape);
  }
  const auto weight = [&](std::int64_t t) { return along(weights.sliced(0, t * size, size), axis, x.rank()); };
  const auto tap = [&](std::int64_t t) { return take(x, axis, indices.sliced(0, t * size, size)); };
  const auto terms = [&](std::int64_t t) {
    if (t + 1 == taps.count) return weight(t) * tap(t);
    return formula_of("sum_of_products", {weight(t), tap(t), weight(t + 1), tap(t + 1)});
  };
  Expr sum = terms(0);
  for (std::int64_t t = 2; t < taps.count; t += 2) sum = sum + terms(t);
  return sum;
}

// The weighted sum of each output's taps along several axes, with no pass through memory between them.
Expr interpolated_at_once(Builder& builder, const Value& x, const Shape& shape, const Axes& axes,
                          const std::vector<Taps>& taps) {
  const DType lane = x.dtype == DType::float64 ? x.dtype : DType::float32;
  using Sampler = std::function<Expr(std::vector<Expr>)>;
  Sampler sample = [&](const std::vector<Expr>& at) { return element_at(x, at); };
  for (const int axis : axes) {
    // Loading at a computed tap makes each table one operand, and not one for each tap.
    const Shape by_tap = {taps[axis].count, shape[axis]};
    const Value indices = builder.reshape(table_of(builder, taps[axis].indices, index_type(x.shape[axis])), by_tap);
    const Value weights = builder.reshape(table_of(builder, taps[axis].weights, lane), by_tap);
    sample = [=](std::vector<Expr> at) {
      std::optional<Expr> sum;
      for (std::int64_t t = 0; t < by_tap[0]; ++t) {
        const std::vector<Expr> entry = {Expr(Number(t), DType::int32), coordinate(shape, axis)};
        at[axis] = element_at(indices, entry);
        const Expr term = element_at(weights, entry) * sample(at);
        sum = sum ? *sum + term : term;
      }
      return *sum;
    };
  }
  return sample(coordinates(shape));
}

// Resamples at once all the axes along which outputs are plain copies.
Expr copied(Builder& builder, Value x, const std::vector<ResizedAxis>& axes, const std::vector<Taps>& taps) {
  std::vector<Expr> at = coordinates(x.shape);
  bool repeats_rows = false;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!taps[axis].is_copy || taps[axis].is_identity) continue;
    const Value indices =
        table_of(builder, std::span(taps[axis].indices).first(axes[axis].to), index_type(x.shape[axis]));
    if (axis + 1 == x.rank() && repeats_rows && builder.preferences().cheap_primitives) {
      // Each row is gathered once, and then copied whole.
      x = builder.map(take(x, axis, indices));
      at[axis] = coordinate(x.shape, axis);
    } else {
      at[axis] = along(indices, axis, x.rank());
      repeats_rows |= axes[axis].to >= 2 * axes[axis].from;
    }
  }
  return element_at(x, at);
}

Value resized(Builder& builder, const Value& x, const Resampling& how, const std::vector<ResizedAxis>& axes,
              double extrapolation) {
  Shape shape;
  for (const ResizedAxis& axis : axes) shape.push_back(axis.to);
  if (element_count(shape) == 0) return builder.empty(x.dtype, shape);
  require(x.size() > 0, "X has shape {}, so there is nothing to fill shape {} with", x.shape, shape);
  std::vector<Taps> taps;
  taps.reserve(axes.size());
  for (const ResizedAxis& axis : axes) taps.push_back(taps_for(how, axis));

  // The last axis is gathered an element at a time, so it goes when the tensor is smallest: after the axes that shrink.
  Axes passes = axes_from(0, x.rank());
  std::erase_if(passes, [&](int axis) { return taps[axis].is_copy; });
  std::ranges::sort(passes, {}, [&](int axis) { return shape[axis] < x.shape[axis] ? axis : 2 * x.rank() - axis; });
  Expr result = copied(builder, x, axes, taps);
  const auto stored = [&] { return result.node().arguments.empty() ? result.node().value : builder.map(result); };
  // A GPU saves a dispatch and a pass, unless outputs so outnumber inputs that they would share much of the work.
  const bool at_once = !builder.preferences().cheap_primitives && passes.size() == 2 &&
                       taps[passes[0]].count * taps[passes[1]].count <= 4 && element_count(shape) <= x.size();
  if (at_once) {
    result = interpolated_at_once(builder, stored(), shape, passes, taps);
  } else {
    for (const int axis : passes) result = interpolated(builder, stored(), axis, taps[axis]);
  }
  if (!passes.empty() && !is_float(x.dtype)) result = formula_of("round", {result});
  result = result.to(x.dtype);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (taps[axis].inside.empty()) continue;
    const Value inside = along(table_of(builder, taps[axis].inside, lane_of(x.dtype)), axis, x.rank());
    result = choose(inside, result, Expr(extrapolation, x.dtype));
  }
  return builder.map(result);
}

std::vector<ResizedAxis> unchanged_axes(const Shape& shape) {
  std::vector<ResizedAxis> axes;
  for (const std::int64_t size : shape) axes.push_back({size, size});
  return axes;
}

void set_scales(std::vector<ResizedAxis>& all, const Axes& axes, const std::vector<double>& scales) {
  require(scales.size() == axes.size(), "scales has {} values, but there are {} axes to resize", scales.size(),
          axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& axis = all[axes[i]];
    const double length = scales[i] * static_cast<double>(axis.from);
    require(scales[i] > 0 && length <= static_cast<double>(max_elements),
            "scales is {}, but each must be positive and give a size of at most {}", scales, max_elements);
    axis.numerator = scales[i];
    // The product rounds to float32, as in ONNX's shape inference, so that 0.7 of 10 is 7.
    axis.to = static_cast<std::int64_t>(length < 0x1p24 ? static_cast<float>(length) : length);
  }
}

void set_sizes(std::vector<ResizedAxis>& all, const Axes& axes, const Shape& sizes, std::size_t policy) {
  require(sizes.size() == axes.size(), "sizes has {} values, but there are {} axes to resize", sizes.size(),
          axes.size());
  element_count(sizes);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& axis = all[axes[i]];
    axis.to = sizes[i];
    axis.numerator = static_cast<double>(axis.to);
    axis.denominator = static_cast<double>(std::max<std::int64_t>(axis.from, 1));
  }
  if (policy == 0) return;
  const auto scale = [&](int axis) { return all[axis].numerator / all[axis].denominator; };
  const ResizedAxis leader = all[policy == 1 ? std::ranges::min(axes, {}, scale) : std::ranges::max(axes, {}, scale)];
  for (const int index : axes) {
    ResizedAxis& axis = all[index];
    axis.numerator = leader.numerator;
    axis.denominator = leader.denominator;
    axis.to = std::llround(static_cast<double>(axis.from) * axis.numerator / axis.denominator);
  }
}

// Also Resize at opset 10.
Values upsample(Node& node) {
  const Value& x = node.input(0);
  if (node.version() < 7) unsupported("the experimental version {} is unsupported; use opset 7", node.version());
  const std::vector<double> scales =
      node.has_input(1) ? node.known_reals(1) : node.find<std::vector<double>>("scales").value();
  require(node.schema().name == "Resize" || std::ranges::all_of(scales, [](double scale) { return scale >= 1; }),
          "scales is {}, but each must be at least 1", scales);
  std::vector<ResizedAxis> axes = unchanged_axes(x.shape);
  set_scales(axes, axes_from(0, x.rank()), scales);
  return {resized(node.builder(), x, {static_cast<Resampling::Mode>(option_of(node, "mode", {"nearest", "linear"}))},
                  axes, 0)};
}

Resampling resampling_of(Node& node) {
  return {static_cast<Resampling::Mode>(option_of(node, "mode", {"nearest", "linear", "cubic"})),
          static_cast<Resampling::Transform>(
              option_of(node, "coordinate_transformation_mode",
                        {"asymmetric", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                         "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
          static_cast<Resampling::Rounding>(
              option_of(node, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
          node.real("cubic_coeff_a"),
          node.flag("antialias"),
          node.flag("exclude_outside")};
}

Values resize(Node& node) {
  if (node.version() < 11) return upsample(node);
  const Value& x = node.input(0);
  const Resampling how = resampling_of(node);
  const auto listed = node.find<Shape>("axes").value_or(Shape());
  const Axes axes = listed.empty() ? axes_from(0, x.rank()) : checked_axes(listed, x.rank());
  const std::size_t policy = option_of(node, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const auto is_given = [&](std::size_t input) { return node.has_input(input) && node.input(input).size() > 0; };
  require(is_given(2) != is_given(3), "exactly one of scales and sizes must be given, but {}",
          is_given(2) ? "both are" : "neither is");
  std::vector<ResizedAxis> all = unchanged_axes(x.shape);
  if (is_given(2)) set_scales(all, axes, node.known_reals(2));
  if (is_given(3)) set_sizes(all, axes, node.known_integers(3), policy);
  if (how.transform == Resampling::Transform::tf_crop_and_resize && is_given(1)) {
    const std::vector<double> roi = node.known_reals(1);
    require(roi.size() == 2 * axes.size(), "roi has {} values, but needs two for each of {} axes", roi.size(),
            axes.size());
    for (std::size_t i = 0; i < axes.size(); ++i) {
      all[axes[i]].start = roi[i];
      all[axes[i]].end = roi[axes.size() + i];
    }
  }
  return {resized(node.builder(), x, how, all, node.real("extrapolation_value"))};
}

const OperatorFamily family([]() -> OperatorTable { return {{"Resize", resize}, {"Upsample", upsample}}; });

}  // namespace
}  // namespace opkiln
