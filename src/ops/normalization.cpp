// Operators that scale a tensor by its own statistics.
#include <algorithm>
#include <cmath>

#include "ops/norms.hpp"
#include "ops/table.hpp"

namespace opkiln {
namespace {

// The type that stash_type gives the statistics that are outputs. They are always computed in at least float32.
DType stash_type(Node& node) {
  const DType dtype = dtype_from_onnx(node.find<std::int64_t>("stash_type").value_or(1));
  require(is_float(dtype), "stash_type is {}, but must be a float type", dtype);
  return dtype;
}

Axes trailing_axes(Node& node) {
  const int rank = node.input(0).rank();
  return axes_from(checked_axis(node.integer("axis"), rank), rank);
}

Value broadcast_input(Node& node, std::size_t index) {
  const Value& value = node.input(index);
  in_context(node.input_name(index), [&] { value.broadcast_to(node.input(0).shape); });
  return value;
}

Values layer_normalization(Node& node) {
  Builder& builder = node.builder();
  const Value& x = node.input(0);
  const Axes axes = trailing_axes(node);
  const DType lane = lane_of(x.dtype);
  const Value center = mean(builder, x, axes, lane);
  const Value inverse = inverse_deviation(builder, Expr(x) - center, x.dtype, axes, node.real("epsilon"));
  const Value scale = broadcast_input(node, 1);
  const Expr bias = node.has_input(2) ? Expr(broadcast_input(node, 2)) : Expr(-0.0);
  Expr y = formula_of("standardize", {x, center, inverse, scale, bias});
  // The specification's function body applies the scale and the bias in the tensor's own type.
  if (x.dtype != lane) y = (((Expr(x) - center) * inverse).to(x.dtype) * scale).to(x.dtype) + bias;
  Values outputs = {builder.map(y.to(x.dtype))};
  const DType stash = stash_type(node);
  if (node.wanted_outputs() > 1)
    outputs.insert(outputs.end(), {builder.map(Expr(center).to(stash)), builder.map(Expr(inverse).to(stash))});
  return outputs;
}

Values rms_normalization(Node& node) {
  Builder& builder = node.builder();
  const Value& x = node.input(0);
  const Value inverse = inverse_deviation(builder, x, x.dtype, trailing_axes(node), node.real("epsilon"));
  const Value scale = broadcast_input(node, 1);
  const DType lane = scale.dtype == DType::float64 ? scale.dtype : lane_of(x.dtype);
  Values outputs = {
      builder.map(formula_of("standardize", {Expr(x).to(lane), 0, inverse, scale, -0.0}).to(scale.dtype))};
  const DType stash = stash_type(node);
  if (node.wanted_outputs() > 1) outputs.push_back(builder.map(Expr(inverse).to(stash)));
  return outputs;
}

// Normalises each group of channels. The scale and the bias have `parameters` elements: one for a group or a channel.
Value normalize_groups(Node& node, std::int64_t groups, std::int64_t parameters) {
  Builder& builder = node.builder();
  const Shape& shape = node.input(0).shape;
  const Value x =
      builder.reshape(node.input(0), {shape[0], groups, shape[1] / groups, element_count(std::span(shape).subspan(2))});
  const auto parameter = [&](std::size_t index) {
    require(node.input(index).shape == Shape{parameters}, "{} has shape {}, but must have {} elements",
            node.input_name(index), node.input(index).shape, parameters);
    return builder.reshape(node.input(index), {groups, parameters / groups, 1});
  };
  const Value center = mean(builder, x, {2, 3}, lane_of(x.dtype));
  const Value inverse = inverse_deviation(builder, Expr(x) - center, x.dtype, {2, 3}, node.real("epsilon"));
  return builder.reshape(
      builder.map(formula_of("standardize", {x, center, inverse, parameter(1), parameter(2)}).to(x.dtype)), shape);
}

std::int64_t channels_of(const Value& x) {
  require(x.rank() >= 2 && x.shape[1] > 0, "the input has shape {}, but needs a batch axis and some channels", x.shape);
  return x.shape[1];
}

Values instance_normalization(Node& node) {
  const std::int64_t channels = channels_of(node.input(0));
  return {normalize_groups(node, channels, channels)};
}

Values group_normalization(Node& node) {
  const std::int64_t channels = channels_of(node.input(0));
  const std::int64_t groups = node.integer("num_groups");
  require(groups > 0 && channels % groups == 0, "{} channels do not divide into {} groups", channels, groups);
  stash_type(node);
  return {normalize_groups(node, groups, node.version() < 21 ? groups : channels)};
}

Values lp_normalization(Node& node) {
  const Value& x = node.input(0);
  const std::int64_t p = node.integer("p");
  require(p == 1 || p == 2, "p is {}, but must be 1 or 2", p);
  const Value norm = lp_norm(node.builder(), x, {checked_axis(node.integer("axis"), x.rank())}, static_cast<double>(p),
                             lane_of(x.dtype));
  return {node.builder().map((Expr(x) / formula_of("where", {norm, norm, 1})).to(x.dtype))};
}

Values mean_variance_normalization(Node& node) {
  Builder& builder = node.builder();
  const Value& x = node.input(0);
  Axes axes = checked_axes(node.find<Shape>("axes").value(), x.rank());
  std::ranges::sort(axes);
  const Expr centred = Expr(x) - mean(builder, x, axes, lane_of(x.dtype));
  const double root = std::sqrt(static_cast<double>(length_over(x.shape, axes)));
  // The specification's function body adds this to the deviation itself.
  const Value inverse =
      builder.reduce({"euclidean_norm"}, centred, axes, [&](const Expr& norm) { return 1 / (norm / root + 1e-9); });
  return {builder.map((centred * inverse).to(x.dtype))};
}

const OperatorFamily family([]() -> OperatorTable {
  return {
      {"GroupNormalization", group_normalization},
      {"InstanceNormalization", instance_normalization},
      {"LayerNormalization", layer_normalization},
      {"LpNormalization", lp_normalization},
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"RMSNormalization", rms_normalization},
      {"SimplifiedLayerNormalization", rms_normalization},
  };
});

}  // namespace
}  // namespace opkiln
