#include <gmock/gmock.h>

#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace opkiln::testing {
namespace {

using ::testing::StartsWith;

std::string error_for(const Operator& op, const std::vector<std::optional<TensorType>>& inputs,
                      const Device& device = {}) {
  return error_of([&] { device.prepare(op, inputs); });
}

const TensorType image{DType::float32, {2, 3, 4}};
const TensorType channels{DType::float32, {3}};

TEST(OperatorErrors, NameTheOperatorOrOpset) {
  EXPECT_EQ(error_for({"Sigmod"}, {image}), R"(invalid: ONNX has no operator named "Sigmod")");
  EXPECT_EQ(error_for({"Shrink", {}, 8}, {image}), "invalid: Shrink is not in opset 8: it first appears in opset 9");
  EXPECT_EQ(error_for({"StringSplit"}, {image}), "unsupported: StringSplit is not among opkiln's operators");
  EXPECT_THAT(error_for({"com.microsoft.Gelu"}, {image}), StartsWith("unsupported"));
  EXPECT_THAT(error_for({"Sigmoid", {}, 999}, {image}), StartsWith("unsupported: opset 999 is newer"));
  EXPECT_EQ(error_for({"ai.onnx.Sigmoid"}, {image}), "no error");
}

TEST(OperatorErrors, FollowTheSchema) {
  EXPECT_EQ(error_for({"Sigmoid", {}, 6}, {TensorType{DType::bfloat16}}),
            "invalid: Sigmoid: X is bfloat16, but version 6 allows float32, float16, float64");
  EXPECT_THAT(error_for({"Sigmoid"}, {}), StartsWith("invalid: Sigmoid: input X is missing"));
  EXPECT_THAT(error_for({"Sigmoid"}, {image, image}), StartsWith("invalid: Sigmoid: 2 inputs were given"));
  EXPECT_EQ(error_for({"Shrink", {{"lambda", 1}}}, {image}),
            R"(invalid: Shrink: version 9 has no attribute "lambda"; it has ["bias", "lambd"])");
  EXPECT_EQ(error_for({"GlobalLpPool", {{"p", 2.5}}}, {image}),
            "invalid: GlobalLpPool: attribute p must be an integer, but is a float");
  EXPECT_EQ(error_for({"BatchNormalization"}, {image, channels, TensorType{DType::float16, {3}}, channels, channels}),
            "invalid: BatchNormalization: scale is float32 and B is float16, but they must have the same type");
}

TEST(OperatorErrors, GiveTheRuleAndTheValue) {
  EXPECT_EQ(error_for({"GlobalLpPool"}, {channels}),
            "invalid: GlobalLpPool: X has shape [3], but needs a batch, a channel and a spatial axis");
  EXPECT_EQ(error_for({"GlobalLpPool", {{"p", 0}}}, {image}),
            "invalid: GlobalLpPool: p is 0, but must be finite and not zero");
  EXPECT_EQ(error_for({"BatchNormalization"}, {image, channels, channels, channels, TensorType{DType::float32, {4}}}),
            "invalid: BatchNormalization: input_var has shape [4], but X of shape [2, 3, 4] needs [3]");
  EXPECT_EQ(error_for({.name = "BatchNormalization", .outputs = 3}, {image, channels, channels, channels, channels}),
            "invalid: BatchNormalization: 3 outputs were asked for, but these attributes give 1");
  EXPECT_EQ(error_for({"Constant", {{"value_int", 1}, {"value_float", 1.0}}}, {}),
            "invalid: Constant: exactly one value attribute must be given, but 2 were");
  EXPECT_EQ(error_for({"Constant", {{"value_string", "a"}}}, {}),
            "unsupported: Constant: string tensors are unsupported");
  EXPECT_EQ(error_for({"Sigmoid"}, {TensorType{DType::float32, {-1}}}), "invalid: shape [-1] has a negative dimension");
}

TEST(OperatorErrors, SayWhatWebGpuLacks) {
  EXPECT_THAT(error_for({"Sigmoid"}, {TensorType{DType::float64, {0}}}, gpu()),
              StartsWith("unsupported: Sigmoid: float64 is unsupported on WebGPU"));
  EXPECT_THAT(error_for({"Sigmoid"}, {TensorType{DType::float16, {1 << 20, 1 << 20}}}, gpu()),
              StartsWith("unsupported"));
}

}  // namespace
}  // namespace opkiln::testing
