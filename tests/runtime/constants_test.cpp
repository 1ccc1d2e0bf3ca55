// Weights that are constant are rearranged once, and DeformConv's taps never all exist at once.
#include <algorithm>

#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace opkiln::testing {
namespace {

// Breaking the promise shows that later runs read only what the first one kept.
void expect_kept(const Device& device, const Operator& op, const Shape& x_shape, const Shape& w_shape) {
  Random random(1);
  const Tensor w = uniform(DType::float32, w_shape, -1, 1, random);
  const Tensor original = w.copy();
  const Tensor constant = w.as_constant();
  for (int run = 0; run < 3; ++run) {
    const Tensor x = uniform(DType::float32, x_shape, -1, 1, random);
    EXPECT_TRUE(has_same_bits(device.run(op, {x, constant})[0].to_host(), device.run(op, {x, original})[0].to_host()))
        << op.name << " on " << device.info().name << " in run " << run;
    std::ranges::fill(w.values<float>(), 0);
  }
}

TEST(ConstantWeights, AreRearrangedOnce) {
  const Device cpu;
  expect_kept(cpu, {"MatMul"}, {40, 300}, {300, 200});
  expect_kept(cpu, {"Conv"}, {2, 32, 20, 20}, {32, 32, 3, 3});
  expect_kept(Device({.kind = DeviceKind::webgpu, .variant = "product.winograd"}), {"Conv"}, {2, 32, 20, 20},
              {32, 32, 3, 3});
  for (const Device& device : {cpu, gpu()})
    expect_kept(device, {"ConvTranspose", {{"strides", Shape{2, 2}}}}, {1, 8, 9, 9}, {8, 6, 4, 4});
}

TEST(DeformConv, InSeveralBandsIsAConvolutionWhenNothingMoves) {
  Random random(2);
  const Tensor x = uniform(DType::float32, {2, 32, 210, 101}, -1, 1, random);
  const Tensor w = uniform(DType::float32, {3, 32, 3, 3}, -1, 1, random);
  const Attributes attributes = {{"pads", Shape{1, 1, 1, 1}}, {"strides", Shape{2, 1}}};
  const Tensor offsets = generate(DType::float32, {2, 18, 105, 101}, [](std::int64_t) { return 0.0; });
  const Tensor expected = Device().run({"Conv", attributes}, {x, w})[0];
  for (const Device& device : {Device(), gpu()})
    EXPECT_TRUE(
        is_close(device.run({"DeformConv", attributes}, {x, w, offsets})[0].to_host(), expected, 2, 2 * 288 * 0x1p-24));
}

}  // namespace
}  // namespace opkiln::testing
