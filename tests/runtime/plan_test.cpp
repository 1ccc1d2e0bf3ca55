#include <gmock/gmock.h>

#include <thread>

#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace opkiln::testing {
namespace {

using Plans = OnEach;
using ::testing::StartsWith;

std::vector<Tensor> batch_normalization_inputs(const Shape& shape, Random& random) {
  std::vector<Tensor> inputs = {uniform(DType::float32, shape, -3, 3, random)};
  for (int i = 0; i < 4; ++i) inputs.push_back(uniform(DType::float32, {shape[1]}, 0.5, 2, random));
  return inputs;
}

TEST_P(Plans, RefuseOtherTensors) {
  const Tensor x = Tensor::of<float>({1, 2}, {2});
  const Plan plan = device().prepare({"Sigmoid"}, {TensorType{DType::float32, {3}}});
  EXPECT_EQ(error_of([&] { plan.run(std::vector{x}); }),
            "invalid: input 0 is float32[2], but the plan was prepared for float32[3]");
  EXPECT_EQ(error_of([&] { plan.run({}); }), "invalid: the plan has 1 inputs, but 0 were given");
  const Tensor elsewhere = Device({.kind = DeviceKind::webgpu}).upload(x);
  EXPECT_THAT(error_of([&] { device().run({"Sigmoid"}, {elsewhere}); }),
              StartsWith("invalid: input 0 is on another device"));
}

TEST_P(Plans, RunInPlace) {
  Random random(1);
  const Operator training{"BatchNormalization", {{"training_mode", 1}}};
  std::vector<Tensor> inputs = batch_normalization_inputs({5, 7, 333}, random);
  const std::vector<Tensor> expected = device().run(training, inputs);
  for (Tensor& input : inputs) input = device().upload(input);
  const std::vector outputs = {inputs[0], inputs[4], inputs[3]};
  device().prepare_for(training, inputs).run(inputs, outputs);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(has_same_bits(outputs[i], expected[i]));

  const Tensor x = uniform(DType::float16, {1001}, -3, 3, random);
  const std::vector both = {device().upload(x.copy())};
  device().prepare_for({"Sigmoid"}, both).run(both, both);
  EXPECT_TRUE(has_same_bits(both[0], device().run({"Sigmoid"}, {x})[0]));
}

TEST_P(Plans, HandleOutputsThatPartlyOverlapInputs) {
  Random random(2);
  const Tensor memory = uniform(DType::float32, {5003}, -3, 3, random);
  const std::vector input = {Tensor::wrap(memory.data(), {DType::float32, {5000}})};
  const std::vector output = {Tensor::wrap(&memory.values<float>()[3], {DType::float32, {5000}})};
  const Tensor expected = device().run({"Sigmoid"}, input)[0];
  device().prepare_for({"Sigmoid"}, input).run(input, output);
  EXPECT_TRUE(has_same_bits(output[0], expected));
}

TEST_P(Plans, TakeStridedInputs) {
  Random random(3);
  const Tensor memory = uniform(DType::float32, {6000}, -3, 3, random);
  for (const Shape& strides : {Shape{1, 4, 40}, Shape{-500, 50, 1}, Shape{0, 0, 2}, Shape{0, 0, 0}}) {
    const Tensor view = Tensor::wrap(&memory.values<float>()[2000], {DType::float32, {4, 10, 45}, strides});
    for (const char* name : {"Sigmoid", "GlobalLpPool"}) {
      EXPECT_TRUE(is_close(device().run({name}, {view})[0], reference().run({name}, {view.copy()})[0], 8));
    }
  }
}

TEST_P(Plans, ServeManyThreadsAtOnce) {
  Random random(4);
  const Operator training{"BatchNormalization", {{"training_mode", 1}}};
  const std::vector<Tensor> inputs = batch_normalization_inputs({4, 6, 5000}, random);
  const Device& shared = device();
  const Tensor expected = shared.run(training, inputs)[0];
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      for (int run = 0; run < 10; ++run) EXPECT_TRUE(has_same_bits(shared.run(training, inputs)[0], expected));
    });
  }
}

TEST_P(Plans, ReuseTheirMemoryAndGiveItBack) {
  Random random(5);
  const Device fresh(GetParam().options);
  const Tensor x = uniform(DType::float32, {1, 1, 1 << 20}, -3, 3, random);
  const auto total_after_a_run = [&] {
    fresh.run({"GlobalLpPool"}, fresh.run({"Sigmoid"}, {x}));
    const MemoryUse use = fresh.memory_use();
    return std::tuple{use.live_bytes + use.pooled_bytes, use.plans, use.pipelines};
  };
  total_after_a_run();
  const auto warm = total_after_a_run();
  EXPECT_EQ(total_after_a_run(), warm);
  EXPECT_GE(fresh.memory_use().pooled_bytes, x.bytes());
  fresh.release_memory();
  EXPECT_EQ(fresh.memory_use().pooled_bytes + fresh.memory_use().plans + fresh.memory_use().pipelines, 0);
}

TEST_P(Plans, DependOnTheValuesThatDecideShapes) {
  const Tensor x = device().upload(Tensor::of<int>({1, 2, 3, 4, 5, 6}, {6}));
  const auto with_shape = [&](const Shape& shape) { return std::vector{x, Tensor::of(shape, {2})}; };
  for (const Shape& shape : {Shape{2, 3}, Shape{3, 2}, Shape{6, 1}, Shape{3, 2}, Shape{2, 3}}) {
    EXPECT_EQ(device().run({"Reshape"}, with_shape(shape))[0].shape(), shape);
  }
  const Plan plan = device().prepare_for({"Reshape"}, with_shape({3, 2}));
  EXPECT_EQ(&plan.state(), &device().prepare_for({"Reshape"}, with_shape({3, 2})).state());
  EXPECT_EQ(error_of([&] { plan.run(with_shape({2, 3})); }),
            "invalid: the plan depends on the values of shape, and was prepared for others");
  EXPECT_THAT(error_of([&] { device().prepare({"Reshape"}, {x.type(), TensorType{DType::int64, {2}}}); }),
              ::testing::HasSubstr("depends on the values of shape, so it needs tensors"));
}

TEST_P(Plans, ProbeCopiesEveryByte) {
  Random random(6);
  const std::vector input = {random_bits(DType::uint8, {3 << 16}, random)};
  EXPECT_TRUE(has_same_bits(device().prepare_probe(Probe::copy, 3 << 16).run(input)[0], input[0]));
}

INSTANTIATE_TEST_SUITE_P(Targets, Plans, ::testing::ValuesIn(targets()), OnEach::name);

}  // namespace
}  // namespace opkiln::testing
