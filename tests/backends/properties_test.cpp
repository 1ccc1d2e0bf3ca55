// Every kernel variant on every target against the reference, over seeded shapes, tails and alignments.
#include <numeric>

#include "support/property.hpp"

namespace opkiln::testing {
namespace {

TEST_P(Property, Sigmoid) {
  holds(40, 8, [] {
    Random random(any(0, 1000));
    agrees({"Sigmoid"}, {uniform(any_float(), any_shape(0, 8), -110, 30, random)}, 4);
  });
}

TEST_P(Property, ShrinkIsExactOnAnyBits) {
  holds(120, 30, [] {
    using enum DType;
    Random random(any(0, 1000));
    const DType dtype = any_of({float32, float16, float64, int8, uint8, int16, uint16, int32, uint32, int64, uint64});
    const std::array<double, 9> numbers = {0, 0.5, -1.5, 100, 3e-39, -1e-42, 3e9, -1e19, INFINITY};
    const Operator op{"Shrink", {{"lambd", numbers[any(0, 8)]}, {"bias", numbers[any(0, 8)]}}};
    agrees(op, {random_bits(dtype, any_shape(0, 3), random)}, dtype == float16 ? 1 : 0);
  });
}

TEST_P(Property, BatchNormalization) {
  holds(100, 20, [] {
    Random random(any(0, 1000));
    const Shape shape = any_shape(1, 5);
    const Shape channels = {shape.size() > 1 ? shape[1] : 1};
    const DType dtype = any_float();
    const DType affine = any(0, 1) == 0 ? dtype : any_float();
    const std::int64_t training = any(0, 2) / 2;
    // With very few values in a channel, the variance is too ill-conditioned to compare.
    const Operator op{"BatchNormalization", {{"training_mode", training}, {"epsilon", 0.5}}};
    agrees(op,
           {uniform(dtype, shape, -2, 4, random), uniform(affine, channels, -2, 2, random),
            uniform(affine, channels, -1, 1, random), uniform(dtype, channels, -1, 1, random),
            uniform(dtype, channels, 0, 2, random)},
           4, (training != 0 ? 48 : 8) * epsilon_of(dtype));
  });
}

TEST_P(Property, GlobalLpPool) {
  holds(150, 25, [] {
    Random random(any(0, 1000));
    const DType dtype = any_float();
    const std::int64_t p = std::array{1, 2, 2, 3, 9, -2}[any(0, 5)];
    const double scale = dtype == DType::float16 ? 1 : std::array{1.0, 1.0, 1e-13, 2e13, 1e-39, 1e30}[any(0, 5)];
    agrees({"GlobalLpPool", {{"p", p}}}, {uniform(dtype, any_shape(3, 5), -scale, scale, random)}, 16);
  });
}

TEST_P(Property, ReduceOverAnyAxes) {
  holds(150, 25, [] {
    Random random(any(0, 1000));
    const Tensor x = uniform(any_float(), any_shape(1, 4), 0, 1, random);
    Axes axes;
    for (int axis = 0; axis < std::ssize(x.shape()); ++axis) {
      if (any(0, 1) == 1) axes.push_back(axis);
    }
    const Fold fold{std::array{"sum", "euclidean_norm"}[any(0, 1)]};
    const auto build = [&](Builder& builder, const Values& in) {
      return builder.reduce(fold, in[0], axes, [&](const Expr& total) { return (total * 0.25).to(x.dtype()); });
    };
    close(run_graph(device(), {x}, build), run_graph(reference(), {x}, build), 16);
  });
}

TEST_P(Property, MapOverAnyBroadcastAndTransposition) {
  holds(150, 25, [] {
    using enum DType;
    Random random(any(0, 1000));
    const DType dtype = any_of({float16, float32, int8, uint16, int64});
    const Shape shape = any_shape(1, 4);
    Axes order = axes_from(0, static_cast<int>(shape.size()));
    if (any(0, 1) == 1) std::ranges::shuffle(order, random);
    Shape stored(shape.size());
    Shape broadcast = shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      stored[order[axis]] = shape[axis];
      if (any(0, 1) == 1) broadcast[axis] = 1;
    }
    const std::vector inputs = {uniform(dtype, stored, -100, 100, random),
                                uniform(dtype, broadcast, -100, 100, random)};
    const auto build = [&](Builder& builder, const Values& in) {
      return builder.map((Expr(in[0].permuted(order)) - in[1]).to(dtype));
    };
    close(run_graph(device(), inputs, build), run_graph(reference(), inputs, build), 0);
  });
}

TEST_P(Property, RowGroups) {
  holds(150, 16, [] {
    Random random(any(0, 1000));
    const Tensor x = uniform(any_float(), any_shape(1, 3), -8, 8, random);
    RC_PRE(x.size() > 0);
    const std::int64_t axis = any(0, 1) == 0 ? -1 : any(0, std::ssize(x.shape()) - 1);
    const Operator softmax{"Softmax", {{"axis", axis}}};
    const Operator rms{"RMSNormalization", {{"epsilon", 0.5}}};
    const std::int64_t which = any(0, 4);
    if (which == 3) agrees({"LogSoftmax"}, {x}, 4, 32 * epsilon_of(x.dtype()));
    if (which == 4 && size_of(x.dtype()) > 2) {
      const Tensor row = uniform(x.dtype(), {x.shape().back()}, -1, 1, random);
      agrees({"LayerNormalization", {{"epsilon", 0.5}}}, {x, row, row}, 4, 64 * epsilon_of(x.dtype()));
    }
    if (which == 0) agrees(softmax, {x}, 32);
    if (which == 1) agrees(rms, {x, uniform(x.dtype(), {x.shape().back()}, -1, 1, random)}, 16);
    if (which == 2) agrees({"ArgMax", {{"axis", axis}, {"select_last_index", any(0, 1)}}}, {x}, 0);
  });
}

TEST_P(Property, CopiesBetweenViews) {
  holds(150, 20, [] {
    using enum DType;
    Random random(any(0, 1000));
    const Tensor x = random_bits(any_of({uint8, int16, int32, int64}), any_shape(1, 4), random);
    Shape order(x.shape().size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    if (any(0, 1) == 0) return agrees({"Transpose", {{"perm", order}}}, {x}, 0);
    Shape other = x.shape();
    other[order[0]] = any(0, 3);
    agrees({"Concat", {{"axis", order[0]}}}, {random_bits(x.dtype(), other, random), x}, 0);
  });
}

TEST_P(Property, PiecesOfOneBuffer) {
  holds(100, 10, [] {
    using enum DType;
    Random random(any(0, 1000));
    const Tensor x = random_bits(any_of({uint8, int16, int32, int64}), any_shape(1, 3), random);
    RC_PRE(x.size() > 0);
    const std::int64_t axis = any(0, std::ssize(x.shape()) - 1);
    const auto size = static_cast<double>(x.shape()[axis]);
    const auto list = [](const std::vector<double>& values) { return tensor_of(int64, {std::ssize(values)}, values); };
    const auto some = [](double most) { return static_cast<double>(any(0, static_cast<std::int64_t>(most))); };
    const std::int64_t which = any(0, 2);
    if (which == 0) {
      const double cut = some(size);
      return agrees({.name = "Split", .attributes = {{"axis", axis}}, .outputs = 2}, {x, list({cut, size - cut})}, 0);
    }
    const Tensor axes = list({static_cast<double>(axis)});
    if (which == 1) return agrees({"Slice"}, {x, list({some(1)}), list({size}), axes, list({2})}, 0);
    std::vector<double> pads(2 * x.shape().size());
    for (double& pad : pads) pad = some(2);
    agrees({"Pad", {{"mode", std::array{"constant", "reflect", "edge"}[any(0, 2)]}}}, {x, list(pads)}, 0);
  });
}

// The smaller of two weights is the exponential of their gap, down through the subnormals where those are kept.
TEST_P(Property, SoftmaxKeepsItsTail) {
  const Tensor x = generate(DType::float32, {4000, 40}, [](std::int64_t i) -> Number {
    const std::int64_t row = i / 40;
    return i % 40 == 0 ? 0.0 : i % 40 == 1 ? -0.03 * static_cast<double>(row) : -INFINITY;
  });
  const double flushed = GetParam().options.kind == DeviceKind::cpu ? 0 : 0x1p-126;
  EXPECT_TRUE(is_close(device().run({"Softmax"}, {x})[0], reference().run({"Softmax"}, {x})[0], 4, flushed));
}

INSTANTIATE_TEST_SUITE_P(Variants, Property, ::testing::ValuesIn(variants()), OnEach::name);

}  // namespace
}  // namespace opkiln::testing
