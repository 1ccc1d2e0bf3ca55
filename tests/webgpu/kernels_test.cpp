// Kernels that only some layouts get: each test checks that its kernel was chosen, and then what it computes.
#include <gmock/gmock.h>

#include "core/shape.hpp"
#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace opkiln::testing {
namespace {

using enum DType;
using Names = std::vector<std::string>;

class Kernels : public OnEach {
 protected:
  static void agrees(const Operator& op, const std::vector<Tensor>& inputs, const Names& variants, double ulps = 0,
                     double absolute = 0) {
    SCOPED_TRACE(op.name + " of " + to_string(inputs[0].type()));
    const Plan plan = device().prepare_for(op, inputs);
    Names chosen;
    for (const auto& kernel : plan.explain().kernels) chosen.push_back(kernel.variant);
    EXPECT_EQ(chosen, variants);
    const std::vector<Tensor> got = plan.run(inputs);
    const std::vector<Tensor> expected = reference().run(op, inputs);
    for (std::size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(is_close(got[i], expected[i], ulps, absolute));
  }

  std::vector<Tensor> pieces(DType dtype, const Shape& widths) {
    std::vector<Tensor> all;
    for (const std::int64_t width : widths) all.push_back(random_bits(dtype, {301, width}, random_));
    return all;
  }

  Random random_{5};
};

TEST_P(Kernels, PiecesShareADispatch) {
  const Operator concat{"Concat", {{"axis", 1}}};
  agrees(concat, pieces(int32, {8, 64, 4}), {"map.bundle"});
  agrees(concat, pieces(uint8, {3, 1, 7}), {"map.bundle"});
  // With the output, seven pieces are all that one shader can bind.
  agrees(concat, pieces(int64, Shape(10, 3)), {"map.bundle", "map.bundle"});
  // Vectors and single elements would need two writable bindings of one buffer.
  agrees(concat, pieces(int32, {8, 3, 1}), {"map.vectors", "map.bundle"});
  agrees({.name = "Split", .attributes = {{"axis", 1}}, .outputs = 3},
         {random_bits(int16, {301, 50}, random_), tensor_of(int64, {3}, {1, 32, 17})}, {"map.bundle"});
}

TEST_P(Kernels, TeamsOfEverySizeFoldTheirRows) {
  for (const std::int64_t length : {2, 5, 8, 28, 64, 100, 250, 512, 1001, 8192}) {
    for (const std::int64_t rows : {std::int64_t{3}, 150000 / length}) {
      const Tensor x = uniform(float32, {rows, length}, -8, 8, random_);
      agrees({"Softmax"}, {x}, {"rows"}, 32);
      agrees({"ArgMin", {{"axis", 1}}}, {x}, {"rows"});
    }
  }
}

TEST_P(Kernels, RowsSideBySideAreFused) {
  for (const Shape& shape : {Shape{2, 21, 1500}, Shape{1, 256, 300}, Shape{5, 5, 5}, Shape{700, 70, 3}}) {
    const Tensor x = uniform(float32, shape, -8, 8, random_);
    agrees({"Softmax", {{"axis", 1}}}, {x}, {"rows.columns"}, 32);
    agrees({"ArgMax", {{"axis", 1}}}, {uniform(float16, shape, -8, 8, random_)}, {"rows.columns"});
  }
}

TEST_P(Kernels, LongRowsAreReadAsVectorsBesideTheirCoordinates) {
  const Names stages = {"reduce.vectors", "reduce.merge", "reduce.vectors", "reduce.merge"};
  for (const int last : {0, 1}) {
    agrees({"ArgMax", {{"axis", 1}, {"select_last_index", last}}}, {uniform(int16, {3, 90001}, -9000, 9000, random_)},
           stages);
  }
}

TEST_P(Kernels, AWorkgroupOwnsAShortLineOfAScatter) {
  const std::vector inputs = {random_bits(int32, {37, 90}, random_), uniform(int64, {37, 300}, -90, 89, random_),
                              random_bits(int32, {37, 300}, random_)};
  for (const std::string reduction : {"none", "add"}) {
    agrees({"ScatterElements", {{"axis", 1}, {"reduction", reduction}}}, inputs, {"map.bundle", "scatter.chains"});
  }
}

TEST_P(Kernels, GeluOfEveryFloat16) {
  const Tensor bits = generate(uint16, {65536}, [](std::int64_t i) { return i; });
  agrees({"Gelu"}, {Tensor::wrap(bits.data(), {float16, bits.shape()})}, {"map.vectors"}, 1);
}

INSTANTIATE_TEST_SUITE_P(On, Kernels,
                         ::testing::Values(Configuration{"webgpu", {.kind = DeviceKind::webgpu}},
                                           Configuration{"webgpu_baseline",
                                                         {.kind = DeviceKind::webgpu, .baseline = true}}),
                         OnEach::name);

}  // namespace
}  // namespace opkiln::testing
