#include <gmock/gmock.h>

#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace opkiln::testing {
namespace {

using ::testing::AnyOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

std::vector<std::string> variants_for(const Device& device, const Operator& op,
                                      const std::vector<std::optional<TensorType>>& inputs) {
  std::vector<std::string> names;
  for (const auto& kernel : device.prepare(op, inputs).explain().kernels) names.push_back(kernel.variant);
  return names;
}

TEST(WebGpu, ChoosesAnAdapterByNumberOrName) {
  const std::vector<DeviceInfo> all = adapters();
  ASSERT_FALSE(all.empty());
  EXPECT_TRUE(std::ranges::is_sorted(all, {}, &DeviceInfo::software));
  EXPECT_EQ(Device({.kind = DeviceKind::webgpu, .adapter = "0"}).info().name, all.front().name);
  EXPECT_EQ(Device({.kind = DeviceKind::webgpu, .adapter = all.back().name}).info().name, all.back().name);
  EXPECT_THAT(error_of([] { const Device device({.kind = DeviceKind::webgpu, .adapter = "abacus"}); }),
              StartsWith(R"(device: no WebGPU adapter matches "abacus"; there are 0: )"));
}

TEST(WebGpu, NewSizesAndAttributesNeedNoNewPipeline) {
  const Device device({.kind = DeviceKind::webgpu});
  for (const std::int64_t size : {5, 64, 100001}) {
    device.prepare({"Shrink", {{"lambd", 0.5 * size}, {"bias", 2.5}}}, {TensorType{DType::float32, {size, 3}}});
  }
  EXPECT_EQ(device.memory_use().pipelines, 1);
}

TEST(WebGpu, VariantsFollowTheLayoutOrTheTestsChoice) {
  const auto batch_normalization = [](const Device& device, Shape shape) {
    const TensorType channels{DType::float32, {shape[1]}};
    return variants_for(device, {"BatchNormalization"},
                        {TensorType{DType::float32, shape}, channels, channels, channels, channels});
  };
  EXPECT_THAT(batch_normalization(gpu(), {2, 8, 4, 4}), ElementsAre("map.vectors"));
  EXPECT_THAT(batch_normalization(gpu(), {2, 8, 7, 7}), ElementsAre("map.ragged"));
  EXPECT_THAT(batch_normalization(gpu(), {100, 3}), ElementsAre("map.elements"));
  EXPECT_THAT(variants_for(gpu(), {"GlobalLpPool"}, {TensorType{DType::float32, {1, 1, 1 << 22}}}),
              ElementsAre("reduce.vectors", "reduce.merge"));
  EXPECT_THAT(batch_normalization(gpu(), {64, 512, 7, 7}), ElementsAre("map.ragged+runs"));
  const Device forced({.kind = DeviceKind::webgpu, .variant = "map.elements"});
  EXPECT_THAT(batch_normalization(forced, {2, 8, 4, 4}), ElementsAre("map.elements"));
}

TEST(WebGpu, BaselineHasTheDefaultLimits) {
  const Device baseline({.kind = DeviceKind::webgpu, .baseline = true});
  EXPECT_EQ(variants_for(baseline, {"Sigmoid"}, {TensorType{DType::float32, {1 << 25}}}).size(), 1);
  EXPECT_EQ(variants_for(baseline, {"Sigmoid"}, {TensorType{DType::float32, {(1 << 25) + 1}}}).size(), 2);
  EXPECT_THAT(error_of([&] { baseline.empty(DType::uint8, {(1 << 28) + 1}); }), HasSubstr("limit of 268435456 bytes"));
}

TEST(WebGpu, BaselineShadersHaveNoSubgroupOperations) {
  const Device baseline({.kind = DeviceKind::webgpu, .baseline = true});
  const auto [variant, work, launch, shader] =
      baseline.prepare({"Softmax"}, {TensorType{DType::float32, {4, 512}}}).explain().kernels.at(0);
  EXPECT_THAT(shader, Not(AnyOf(HasSubstr("subgroupShuffle"), HasSubstr("@builtin(subgroup"))));
}

TEST(WebGpu, TransfersKeepEveryByteAtAnySize) {
  Random random(1);
  for (const std::int64_t size : {0, 1, 7, 4096, (1 << 19) + 3, (8 << 20) * 4 + 5}) {
    const Tensor host = random_bits(DType::uint8, {size}, random);
    const Tensor resident = gpu().upload(host);
    EXPECT_FALSE(resident.on_host());
    EXPECT_TRUE(has_same_bits(resident, host));
  }
}

// A buffer that returns to the pool while queued work still has to read it must not be overwritten first.
TEST(WebGpu, QueuedRunsSeeTheirOwnInputs) {
  std::vector<Tensor> results;
  results.reserve(100);
  for (int i = 0; i < 100; ++i) {
    results.push_back(gpu().run({"Shrink", {{"bias", 1}}}, {gpu().upload(Tensor::of<int>({i + 2}, {1}))})[0]);
  }
  for (int i = 0; i < 100; ++i) EXPECT_EQ(results[i].to_host().values<int>()[0], i + 1);
}

// Enough to fill the inbox several times, with inputs that repeat, that change, and that are too large for it.
TEST(WebGpu, QueuedRunsSeeTheirOwnHostInputs) {
  for (const std::int64_t size : {1, 12001, 20000}) {
    const Tensor host = Tensor::of(std::vector<int>(size), {size});
    Tensor sum = gpu().upload(host);
    int expected = 0;
    for (int i = 0; i < 200; ++i) {
      std::ranges::fill(host.values<int>(), i / 2 % 70);
      sum = gpu().run({"Add"}, {sum, host})[0];
      expected += i / 2 % 70;
    }
    EXPECT_TRUE(has_same_bits(sum, Tensor::of(std::vector<int>(size, expected), {size})));
  }
}

}  // namespace
}  // namespace opkiln::testing
