// What products, windows and sequences refuse, and what their plans cost.
#include <gmock/gmock.h>

#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace opkiln::testing {
namespace {

using ::testing::HasSubstr;
using Inputs = std::vector<std::optional<TensorType>>;

TensorType floats(Shape shape) { return {DType::float32, std::move(shape)}; }
TensorType bytes(Shape shape) { return {DType::uint8, std::move(shape)}; }

std::string refusal(const Operator& op, const Inputs& inputs) {
  return error_of([&] { Device().prepare(op, inputs); });
}

Explanation explained(const Operator& op, const Inputs& inputs) { return Device().prepare(op, inputs).explain(); }

constexpr std::int64_t huge = std::numeric_limits<std::int64_t>::max();

TEST(ProductErrors, NameTheShapes) {
  EXPECT_EQ(refusal({"MatMul"}, {floats({2, 3}), floats({4, 5})}),
            "invalid: MatMul: A has shape [2, 3] and B has shape [4, 5], but the first's columns must match the "
            "second's rows");
  EXPECT_THAT(refusal({"MatMul"}, {floats({}), floats({4})}), HasSubstr("each needs an axis"));
  EXPECT_THAT(refusal({"MatMul"}, {floats({2, 1, 1}), floats({3, 1, 1})}), HasSubstr("[2] and [3] do not broadcast"));
  EXPECT_THAT(refusal({"Gemm"}, {floats({1, 3}), floats({3, 5}), floats({2, 5})}), HasSubstr("C: shape [2, 5]"));
  EXPECT_THAT(refusal({"MatMulInteger"}, {bytes({2, 3}), bytes({3, 5}), bytes({3})}), HasSubstr("each of the rows"));
}

TEST(ProductErrors, CoverEinsumsEquation) {
  const auto with = [](const char* equation) {
    return refusal({"Einsum", {{"equation", equation}}}, {floats({2, 3}), floats({3, 4})});
  };
  EXPECT_EQ(with("ij,jk"), "no error");
  EXPECT_THAT(with("ij"), HasSubstr("a term for each of the 2 inputs"));
  EXPECT_THAT(with("ij,j"), HasSubstr("does not fit an input of shape [3, 4]"));
  EXPECT_THAT(with("ij,kj"), HasSubstr("axis 1 has the label of one of size 3"));
  EXPECT_THAT(with("ii,jk"), HasSubstr("axis 1 has the label of one of size 2"));
  EXPECT_THAT(with("ij,jk->ii"), HasSubstr("'i' only once"));
  EXPECT_THAT(with("ij,jk->z"), HasSubstr("'z'"));
  EXPECT_THAT(with("......,jk"), HasSubstr("only letters and one ellipsis"));
}

TEST(WindowErrors, NameTheAttribute) {
  const auto conv = [](Attributes attributes, const char* name = "Conv") {
    return refusal({name, std::move(attributes)}, {floats({1, 4, 8}), floats({4, 4, 3})});
  };
  EXPECT_EQ(refusal({"Conv"}, {floats({1, 3, 8}), floats({2, 4, 3})}),
            "invalid: Conv: W has 4 channels per group, but X has 3 channels and group is 1");
  for (const char* name : {"Conv", "ConvTranspose"}) {
    EXPECT_THAT(conv({{"strides", Shape{0}}}, name), HasSubstr("strides is [0], but each value must be at least 1"));
    EXPECT_THAT(conv({{"dilations", Shape{-1}}}, name), HasSubstr("dilations is [-1]"));
    EXPECT_THAT(conv({{"pads", Shape{1}}}, name), HasSubstr("pads is [1], but needs 2 values"));
    EXPECT_THAT(conv({{"pads", Shape{huge, huge}}}, name), HasSubstr("past the limit of 2^29"));
    EXPECT_THAT(conv({{"dilations", Shape{1 << 29}}}, name), HasSubstr("spans more than the limit"));
    EXPECT_THAT(conv({{"kernel_shape", Shape{2}}}, name), HasSubstr("the weights have a kernel of [3]"));
    EXPECT_THAT(conv({{"group", 0}}, name), HasSubstr("group is 0"));
    EXPECT_THAT(conv({{"auto_pad", "SAME"}}, name), HasSubstr("must be one of NOTSET"));
    EXPECT_THAT(conv({{"auto_pad", "VALID"}, {"pads", Shape{1, 0}}}, name), HasSubstr("auto_pad is set too"));
  }
  EXPECT_THAT(conv({{"dilations", Shape{5}}}), HasSubstr("the kernel spans 11 along spatial axis 0"));
  EXPECT_THAT(conv({{"pads", Shape{6, 6}}}, "ConvTranspose"), HasSubstr("pads take 12 from spatial axis 0"));
  EXPECT_THAT(refusal({"MaxPool", {{"kernel_shape", Shape{}}}}, {floats({1, 1, 4})}),
              HasSubstr("kernel_shape is empty"));
  EXPECT_THAT(refusal({"LRN", {{"size", 0}}}, {floats({1, 1, 4})}), HasSubstr("size is 0"));
}

TEST(SequenceErrors, NameTheInput) {
  const TensorType heads = floats({1, 4, 5, 8});
  EXPECT_THAT(refusal({"Attention"}, {floats({1, 6, 5, 8}), heads, heads}), HasSubstr("heads must divide"));
  EXPECT_THAT(refusal({"Attention"}, {heads, heads, heads, floats({5, 6})}), HasSubstr("attn_mask: shapes"));
  EXPECT_THAT(refusal({"Attention"}, {heads, heads, heads, {}, heads}), HasSubstr("must be given together"));
  const TensorType tokens = floats({1, 5, 8});
  EXPECT_THAT(refusal({"Attention"}, {tokens, tokens, tokens}), HasSubstr("q_num_heads is 0"));
  EXPECT_THAT(refusal({"LinearAttention", {{"q_num_heads", 2}, {"kv_num_heads", 2}}}, {tokens, tokens, tokens}),
              HasSubstr("which needs decay"));
  EXPECT_THAT(refusal({"LSTM"}, {tokens, floats({1, 12, 7}), floats({1, 12, 3})}),
              HasSubstr("W has shape [1, 12, 7], but needs [1, 12, 8]"));
  EXPECT_THAT(refusal({"RNN", {{"activations", std::vector<std::string>{"Gelu"}}}},
                      {tokens, floats({1, 3, 8}), floats({1, 3, 3})}),
              HasSubstr(R"("Gelu" is not an activation)"));
  EXPECT_THAT(refusal({"DFT"}, {tokens}), HasSubstr("its last axis must have size 1 or 2"));
  EXPECT_THAT(refusal({"DFT"}, {floats({1, 0, 1})}), HasSubstr("length is 0"));
}

TEST(ProductPlans, TakeFewKernelsForALargeStride) {
  const Operator op{"ConvTranspose", {{"strides", Shape{64, 64}}, {"pads", Shape{32, 32, 32, 32}}}};
  EXPECT_LE(explained(op, {floats({1, 2, 4, 4}), floats({2, 2, 128, 128})}).kernels.size(), 6);
}

TEST(ProductPlans, NeedNoMemoryForScores) {
  const TensorType heads = floats({1, 32, 4096, 64});
  const Operator op{"Attention", {{"is_causal", 1}, {"softcap", 30.0}}};
  EXPECT_LT(explained(op, {heads, heads, heads}).scratch_bytes, 64 << 20);
}

TEST(ProductPlans, FuseTheirEpilogues) {
  EXPECT_EQ(explained({"Gemm", {{"alpha", 2.0}}}, {floats({9, 8}), floats({8, 7}), floats({7})}).kernels.size(), 1);
  EXPECT_EQ(explained({"Conv"}, {floats({1, 4, 8, 8}), floats({4, 4, 3, 3}), floats({4})}).kernels.size(), 1);
}

TEST(Constants, StayConstantWhenUploaded) {
  const Tensor weights = Tensor::of<float>({1, 2}, {2});
  EXPECT_EQ(gpu().upload(weights).derived_forms(), nullptr);
  const Tensor resident = gpu().upload(weights.as_constant());
  EXPECT_NE(resident.derived_forms(), nullptr);
  EXPECT_NE(Device().upload(resident).derived_forms(), nullptr);
  EXPECT_THAT(error_of([&] { gpu().prepare({"Neg"}, {weights.type()}).run({{weights}}, {{resident}}); }),
              HasSubstr("output 0 is a constant tensor"));
}

}  // namespace
}  // namespace opkiln::testing
