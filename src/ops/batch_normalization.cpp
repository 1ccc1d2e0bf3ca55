#include "ops/elementwise.hpp"
#include "ops/norms.hpp"

namespace opkiln {
namespace {

// Each version of BatchNormalization asks for training in its own way.
bool is_training(Node& node) {
  if (node.version() >= 14) return node.integer("training_mode") != 0;
  if (node.has("is_test")) return node.integer("is_test") == 0;
  return node.wanted_outputs() > 1;
}

Values batch_normalization(Node& node) {
  Builder& builder = node.builder();
  const Shape& shape = node.input(0).shape;
  require(!shape.empty(), "X is a scalar, but needs a batch axis");
  // A vector is a batch with one channel.
  const Value x = shape.size() == 1 ? node.input(0).unsqueezed(1) : node.input(0);

  // With spatial = 0, every feature has statistics of its own. Before version 7 it still shared its channel's scale.
  const bool spatial = node.find<std::int64_t>("spatial").value_or(1) != 0;
  const bool per_feature = !spatial && (node.version() >= 7 || node.input(1).rank() > 1);
  const Shape expected(x.shape.begin() + 1, per_feature ? x.shape.end() : x.shape.begin() + 2);
  Shape aligned = expected;
  aligned.resize(x.rank() - 1, 1);

  DType lane = lane_of(x.dtype);
  const double epsilon = node.real("epsilon");
  bool keep = reaches_subnormals(x.dtype) || reaches_subnormals(epsilon);
  Values parameters;
  for (std::size_t i = 1; i < 5; ++i) {
    const Value& parameter = node.input(i);
    require(parameter.shape == expected, "{} has shape {}, but X of shape {} needs {}", node.input_name(i),
            parameter.shape, shape, expected);
    parameters.push_back(builder.reshape(parameter, aligned));
    if (parameter.dtype == DType::float64) lane = DType::float64;
    // A float16 result depends on a subnormal parameter only through a variance that epsilon does not outweigh.
    keep |= reaches_subnormals(parameter.dtype) && epsilon < 1e-30;
  }
  const auto widened = [&](const Value& value) { return Expr(value).to(lane); };
  const auto normalize = [&](const Value& mean, const Value& variance) {
    const Expr inverse_deviation = formula_of("rsqrt", {widened(variance) + epsilon});
    const Expr y = formula_of("standardize", {widened(x), mean, inverse_deviation, parameters[0], parameters[1]});
    return builder.reshape(builder.map(y.keeping_subnormals(keep).to(x.dtype)), shape);
  };

  const double momentum = node.real("momentum");
  if (!is_training(node)) return {normalize(parameters[2], parameters[3])};
  if (!spatial && !per_feature) unsupported("training with spatial = 0 needs a mean and a variance for every feature");

  Axes axes = axes_from(per_feature ? x.rank() : 2, x.rank());
  axes.insert(axes.begin(), 0);
  const auto [mean, variance] = moments(builder, widened(x), axes, Subnormals{keep});
  const DType dtype = parameters[2].dtype;
  const auto statistic = [&](const Expr& value) {
    return builder.reshape(builder.map(value.keeping_subnormals(reaches_subnormals(dtype)).to(dtype)), expected);
  };
  const auto running = [&](const Value& before, const Value& batch) {
    return statistic(widened(before) * momentum + Expr(batch) * (1 - momentum));
  };
  Values outputs = {normalize(mean, variance), running(parameters[2], mean), running(parameters[3], variance)};
  if (node.version() < 14) outputs.insert(outputs.end(), {statistic(mean), statistic(variance)});
  return outputs;
}

const OperatorFamily family([]() -> OperatorTable { return {{"BatchNormalization", batch_normalization}}; });

}  // namespace
}  // namespace opkiln
