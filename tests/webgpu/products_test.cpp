// Products, windows and attention in the layouts that random ragged shapes seldom have, and past the binding limit.
#include <gmock/gmock.h>

#include <set>

#include "core/shape.hpp"
#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace opkiln::testing {
namespace {

using enum DType;
using ::testing::HasSubstr;
using Integers = std::vector<std::int64_t>;
using Names = std::set<std::string>;

Random& random() {
  static Random shared(7);
  return shared;
}

// Small whole numbers, whose sums are exact in any order.
Tensor whole(DType dtype, const Shape& shape) {
  return generate(dtype, shape, [](std::int64_t) { return static_cast<double>(random()() % 5) - 2; });
}

Tensor real(DType dtype, const Shape& shape) { return uniform(dtype, shape, -1, 1, random()); }

Operator conv(std::int64_t pad, std::int64_t stride = 1, std::int64_t groups = 1) {
  return {"Conv", {{"pads", Integers(4, pad)}, {"strides", Integers(2, stride)}, {"group", groups}}};
}

// Checks which kernels serve a call, what they compute, and that they do so again.
void agrees(const Device& device, const Operator& op, const std::vector<Tensor>& inputs, const Names& variants,
            double absolute = 0) {
  SCOPED_TRACE(op.name + " of " + to_string(inputs[0].type()));
  const Plan plan = device.prepare_for(op, inputs);
  Names chosen;
  for (const auto& kernel : plan.explain().kernels) chosen.insert(kernel.variant);
  EXPECT_EQ(chosen, variants);
  const Tensor got = plan.run(inputs)[0];
  EXPECT_TRUE(is_close(got, reference().run(op, inputs)[0], absolute > 0 ? 1 : 0, absolute));
  EXPECT_TRUE(has_same_bits(plan.run(inputs)[0], got));
}

class ProductKernels : public OnEach {
 protected:
  static Device forcing(const std::string& variant) {
    Configuration forced = GetParam();
    forced.name += " " + variant;
    forced.options.variant = variant;
    return forced.device();
  }
};

TEST_P(ProductKernels, LargeTilesReadVectorsAlongEitherAxis) {
  const Device large = forcing("product.tiles+large");
  for (const DType dtype : {float32, float16}) {
    for (const int turned : {0, 1}) {
      agrees(large, {"Gemm", {{"transA", turned}, {"transB", turned}}},
             {whole(dtype, turned != 0 ? Shape{48, 132} : Shape{132, 48}),
              whole(dtype, turned != 0 ? Shape{260, 48} : Shape{48, 260}), whole(dtype, {260})},
             {"product.tiles"});
    }
  }
  agrees(large, {"MatMulInteger"},
         {random_bits(uint8, {132, 52}, random()), random_bits(int8, {52, 136}, random()),
          random_bits(uint8, {132}, random()), random_bits(int8, {136}, random())},
         {"product.tiles"});
}

TEST_P(ProductKernels, ThinAndSmallMatricesTakeDots) {
  for (const DType dtype : {float32, float16}) {
    agrees(device(), {"MatMul"}, {whole(dtype, {1, 512}), whole(dtype, {512, 200})}, {"product.dots"});
    agrees(device(), {"MatMul"}, {whole(dtype, {201, 256}), whole(dtype, {256, 3})}, {"product.dots"});
  }
  agrees(device(), {"MatMul"}, {whole(float32, {7, 64}), whole(float32, {64, 300})}, {"product.dots"});
  agrees(device(), {"MatMul"}, {whole(float32, {99, 12, 8}), whole(float32, {99, 8, 12})}, {"product.dots"});
}

TEST_P(ProductKernels, ALongDepthGoesInParts) {
  agrees(device(), {"MatMul"}, {whole(float32, {2, 100001}), whole(float32, {100001, 3})},
         {"product.dots", "product.merge"});
  agrees(device(), {"Gemm"}, {whole(float16, {21, 3000}), whole(float16, {3000, 35}), whole(float16, {35})},
         {"product.tiles", "product.merge"});
}

TEST_P(ProductKernels, TheImagesOfABatchShareTiles) {
  const Device tiles = forcing("product.tiles+large");
  agrees(tiles, conv(0), {whole(float32, {5, 16, 6, 6}), whole(float32, {20, 16, 1, 1})}, {"product.tiles"});
  agrees(tiles, conv(1, 2, 2), {whole(float16, {5, 6, 12, 12}), whole(float16, {20, 3, 3, 3}), whole(float16, {20})},
         {"product.tiles"});
}

TEST_P(ProductKernels, WinogradFindsEveryTile) {
  const Names stages = {"winograd.points", "product.tiles", "winograd.sums"};
  for (const std::int64_t width : {7, 14, 16}) {
    agrees(forcing("product.winograd"), conv(1, 1, 2),
           {real(float32, {3, 40, 9, width}), real(float32, {36, 20, 3, 3}), real(float32, {36})}, stages, 1e-4);
  }
}

TEST_P(ProductKernels, WindowsLoadVectors) {
  const Device blocks = forcing("sliding.blocks");
  for (const DType dtype : {float32, float16}) {
    for (const std::int64_t width : {16, 14}) {
      agrees(blocks, conv(2, 1, 5), {whole(dtype, {2, 5, 11, width}), whole(dtype, {5, 1, 5, 5}), whole(dtype, {5})},
             {"sliding.blocks"});
      agrees(blocks,
             {"MaxPool", {{"kernel_shape", Integers{3, 3}}, {"pads", Integers(4, 1)}, {"strides", Integers{2, 2}}}},
             {real(dtype, {2, 3, 18, width})}, {"sliding.blocks"});
    }
  }
}

TEST_P(ProductKernels, WindowsStoreBytesAtAnyWidth) {
  for (const std::int64_t width : {5, 6, 8}) {
    agrees(device(), {"MaxPool", {{"kernel_shape", Integers{3, 3}}, {"pads", Integers(4, 1)}}},
           {random_bits(uint8, {1, 3, 5, width}, random())}, {"map.vectors", "sliding.blocks"});
  }
}

TEST_P(ProductKernels, LargeWindowsLoop) {
  const Tensor x = real(float16, {3, 5, 12, 80});
  agrees(device(), {"MaxPool", {{"kernel_shape", Integers{9, 9}}}}, {x}, {"sliding.loop"});
  agrees(device(), {"AveragePool", {{"kernel_shape", Integers{2, 70}}}}, {x}, {"sliding.loop"}, 1e-6);
}

TEST_P(ProductKernels, AttentionOfEveryDepthAndSeveralTiles) {
  for (const std::int64_t depth : {64, 136}) {
    const Tensor k = real(float32, {1, 2, 200, depth});
    const Tensor v = real(float32, {1, 2, 200, depth});
    agrees(forcing("attention.tiles+wide"), {"Attention", {{"is_causal", 1}}},
           {real(float32, {1, 4, 140, depth}), k, v}, {"attention.tiles"}, 2e-6);
    agrees(device(), {"Attention"}, {real(float32, {1, 8, 1, depth}), k, v, real(float32, {1, 200})},
           {"attention.parts", "attention.merge"}, 2e-6);
  }
}

TEST_P(ProductKernels, CausalAttentionEndsWithinAVectorOfValues) {
  const std::vector inputs = {real(float32, {1, 1, 6, 8}), real(float32, {1, 1, 20, 8}), real(float32, {1, 1, 20, 1})};
  const Operator causal{"Attention", {{"is_causal", 1}}};
  agrees(device(), causal, inputs, {"attention.parts", "attention.merge"}, 1e-6);
  agrees(forcing("attention.tiles"), causal, inputs, {"attention.tiles"}, 1e-6);
}

TEST_P(ProductKernels, AttentionKeepsNoScores) {
  const TensorType heads{float32, {1, 32, 4096, 128}};
  EXPECT_EQ(device().prepare({"Attention"}, {heads, heads, heads}).explain().scratch_bytes, 0);
}

INSTANTIATE_TEST_SUITE_P(On, ProductKernels,
                         ::testing::Values(Configuration{"webgpu", {.kind = DeviceKind::webgpu}},
                                           Configuration{"webgpu_baseline",
                                                         {.kind = DeviceKind::webgpu, .baseline = true}}),
                         OnEach::name);

const Device& small() {
  return Configuration{"webgpu_split", {.kind = DeviceKind::webgpu, .binding_limit = 32768}}.device();
}

TEST(WebGpuSplitting, CutsAProductAlongAnyAxis) {
  agrees(small(), {"MatMul"}, {whole(float16, {301, 9}), whole(float16, {9, 101})}, {"product.tiles"});
  agrees(small(), {"MatMul"}, {whole(float32, {2, 1}), whole(float32, {1, 20001})}, {"product.dots"});
  agrees(small(), {"Gemm"}, {whole(float32, {20, 500}), whole(float32, {500, 64}), whole(float32, {64})},
         {"product.tiles", "product.dots", "reduce.columns", "reduce.merge", "map.vectors"});
  agrees(small(), conv(1), {whole(float32, {2, 2, 100, 90}), whole(float32, {2, 2, 3, 3})},
         {"product.dots", "reduce.columns", "reduce.merge"});
}

TEST(WebGpuSplitting, CutsWindowsAndAttention) {
  agrees(small(), conv(1), {whole(float32, {2, 1, 150, 120}), whole(float32, {1, 1, 3, 3})}, {"sliding.blocks"});
  agrees(small(), {"MaxPool", {{"kernel_shape", Integers{5}}}}, {real(float16, {1, 2, 40004})}, {"sliding.blocks"});
  agrees(small(), conv(1, 1, 7), {whole(float16, {3, 7, 41, 41}), whole(float16, {7, 1, 3, 3})}, {"sliding.blocks"});
  const Tensor keys = real(float32, {3, 2, 100, 32});
  agrees(small(), {"Attention", {{"is_causal", 1}}},
         {real(float32, {3, 2, 100, 32}), keys, keys, real(float32, {100, 100})}, {"attention.tiles"}, 2e-6);
}

TEST(WebGpuSplitting, NamesTheLimitThatAWindowOrAHeadIsPast) {
  const Tensor x = real(float32, {1, 1, 100, 100});
  for (const std::string& error :
       {error_of([&] { small().run({"MaxPool", {{"kernel_shape", Integers{99, 2}}}}, {x}); }),
        error_of([&] { small().run({"Attention"}, {x, x, x}); })}) {
    EXPECT_THAT(error, HasSubstr("unsupported"));
    EXPECT_THAT(error, HasSubstr("limit of 32768 bytes"));
  }
}

}  // namespace
}  // namespace opkiln::testing
