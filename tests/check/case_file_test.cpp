#include "check/case_file.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "check/dump.hpp"
#include "core/error.hpp"
#include "core/number.hpp"
#include "support/files.hpp"

namespace opkiln::check {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Single quotes stand for double ones, to keep the JSON here readable.
Case load_file(std::string text, const std::string& name = "cases.json", std::string_view op = "") {
  std::ranges::replace(text, '\'', '"');
  const ScratchFolder folder;
  Warnings warnings;
  Case test = read_case_file(folder.write(name, text), op, warnings)->cases.at(0).load(warnings);
  EXPECT_THAT(warnings, testing::IsEmpty());
  return test;
}

Case load(const std::string& op, const std::string& inputs, const std::string& outputs, const std::string& more = "") {
  return load_file(
      fmt::format("{{'fixtureArrays': {{'a/b': [4, 5], 'alias': {{'$ref': '#/fixtureArrays/a~1b'}},"
                  " 'loop': {{'$ref': '#/fixtureArrays/loop'}}}}, 'cases': [{{{}'op': '{}', 'inputs': {{{}}}, "
                  "'outputs': {{{}}}}}]}}",
                  more, op, inputs, outputs));
}

std::string tensor(const std::string& name, const std::string& shape = "[1]", const std::string& dtype = "float32",
                   const std::string& more = "") {
  return fmt::format("'{}': {{'dtype': '{}', 'shape': {}{}}}", name, dtype, shape, more);
}

Tensor input(const std::string& dtype, const std::string& shape, const std::string& data) {
  return load("Identity", tensor("x", shape, dtype, ", 'data': {" + data + "}"), tensor("y")).inputs[0].tensor;
}

std::vector<double> elements(const Tensor& tensor) {
  std::vector<double> values(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i)
    values[i] = to_double(load_element(tensor.dtype(), tensor.data(), i));
  return values;
}

std::vector<std::string> input_names(const Case& test) {
  std::vector<std::string> names(test.inputs.size());
  std::ranges::transform(test.inputs, names.begin(), &Case::Input::name);
  return names;
}

constexpr double infinity = std::numeric_limits<double>::infinity();

TEST(CaseFile, MakesEachKindOfData) {
  EXPECT_THAT(elements(input("int8", "[2]", "'kind': 'values', 'values': {'$ref': '#/fixtureArrays/alias'}")),
              ElementsAre(4, 5));
  EXPECT_THAT(elements(input("int16", "[7]", "'kind': 'cycle', 'values': [1, 2, 3]")),
              ElementsAre(1, 2, 3, 1, 2, 3, 1));
  EXPECT_THAT(elements(input("int16", "[1]", "'kind': 'cycle', 'values': [1, 2, 3]")), ElementsAre(1));
  EXPECT_THAT(elements(input("bool", "[3]", "'kind': 'constant', 'value': true")), ElementsAre(1, 1, 1));
  EXPECT_THAT(elements(input("float16", "[2]", "'kind': 'negativeInfinity'")), ElementsAre(-infinity, -infinity));
  EXPECT_THAT(elements(input("float32", "[3]", "'kind': 'linspace', 'start': 1, 'end': -2")), ElementsAre(1, -0.5, -2));
  EXPECT_THAT(elements(input("float32", "[]", "'kind': 'linspace', 'start': 1, 'end': -2")), ElementsAre(1));
  EXPECT_THAT(elements(input("int32", "[3]", "'kind': 'linspace', 'start': 0, 'end': 3")), ElementsAre(0, 2, 3));
  EXPECT_THAT(elements(input("float64", "[2]", "'kind': 'fillFloat32', 'sinStep': 0.5")),
              ElementsAre(0, std::sin(0.5)));
  EXPECT_THAT(
      elements(input("float32", "[2]", "'kind': 'fillFloat32', 'sinStep': 1, 'cosStep': 2, 'scale': 4, 'offset': 1")),
      ElementsAre(3, static_cast<float>(1 + 2 * (std::sin(1.0) + std::cos(2.0)))));
}

TEST(CaseFile, ReadsNumbersExactly) {
  const std::vector<double> halves =
      elements(input("float16", "[6]", "'kind': 'values', 'values': [-0, 0, 3.4e38, 2049, '-Infinity', 'NaN']"));
  EXPECT_THAT(halves, ElementsAre(0, 0, infinity, 2048, -infinity, testing::IsNan()));
  EXPECT_TRUE(std::signbit(halves[0]));
  EXPECT_FALSE(std::signbit(halves[1]));
  const Tensor wide = input("int64", "[3]", "'kind': 'values', 'values': [9007199254740993, '-9007199254740993', 2.5]");
  EXPECT_THAT(wide.values<std::int64_t>(), ElementsAre(9007199254740993, -9007199254740993, 2));
  const Tensor largest = input("uint64", "[]", "'kind': 'constant', 'value': '18446744073709551615'");
  EXPECT_EQ(largest.values<std::uint64_t>()[0], ~std::uint64_t{0});
}

TEST(CaseFile, RefusesBadDataByItsKey) {
  const auto error = [](const std::string& dtype, const std::string& values) {
    return file_error([&] { input(dtype, "[2]", "'kind': 'values', 'values': " + values); });
  };
  EXPECT_EQ(error("uint8", "[1, 256]"), "inputs.x.data.values[1]: 256 does not fit uint8");
  EXPECT_THAT(error("uint64", "[-1, 0]"), HasSubstr("[0]: -1 does not fit"));
  EXPECT_THAT(error("int64", "[9223372036854775808, 0]"), HasSubstr("does not fit"));
  EXPECT_THAT(error("int64", "[-9223372036854775809, 0]"), HasSubstr("does not fit"));
  EXPECT_THAT(error("int32", "['NaN', 0]"), HasSubstr("does not fit"));
  EXPECT_THAT(error("bool", "[2, 0]"), HasSubstr("does not fit"));
  EXPECT_THAT(error("float32", "[1, '1,5']"), HasSubstr("values[1]: must be a number, but is \"1,5\""));
  EXPECT_THAT(error("float32", "[1]"), HasSubstr("has 1 values, but shape [2] needs 2"));
  EXPECT_THAT(error("float32", "[1, 2], 'values': [3, 4]"), HasSubstr("data.values: is given more than once"));
  EXPECT_THAT(error("float32", "{'$ref': '#/fixtureArrays/loop'}"), HasSubstr("cyclic"));
  EXPECT_THAT(error("float32", "{'$ref': '#/fixtureArrays/none'}"), HasSubstr("leads nowhere"));
  EXPECT_THAT(error("float32", "{'$ref': 'other.json#/a'}"), HasSubstr("must be like"));
  EXPECT_THAT(error("float32", std::string(100000, '[')), HasSubstr("limit of 64 levels"));
  EXPECT_THAT(error("float", "[1, 2]"), HasSubstr("inputs.x.dtype: \"float\" is not one of float32"));
}

TEST(CaseFile, TakesTheOperatorFromTheNearestSource) {
  const std::string rest = "'outputs': {" + tensor("y") + "}}]}";
  const std::string path = "ai.onnx.Abs/Neg/build/ai.onnx.Exp.json";
  EXPECT_EQ(load_file("{'op': 'Sin', 'cases': [{'op': 'ai.onnx.Cos', " + rest, path, "Log").op.name, "Cos");
  EXPECT_EQ(load_file("{'op': 'Sin', 'cases': [{" + rest, path, "Log").op.name, "Sin");
  EXPECT_EQ(load_file("{'cases': [{" + rest, path, "Log").op.name, "Log");
  EXPECT_EQ(load_file("{'cases': [{" + rest, path).op.name, "Exp");
  EXPECT_EQ(load_file("{'cases': [{" + rest, "ai.onnx.Abs/Neg/build/test.json").op.name, "Neg");
  EXPECT_EQ(load_file("{'opset': 6, 'cases': [{" + rest, path).op.opset, 6);
  EXPECT_EQ(load_file("{'opset': 6, 'cases': [{'opset': 13, " + rest, path).op.opset, 13);
}

TEST(CaseFile, ResolvesTolerances) {
  const auto tolerance = [](const std::string& dtype, const std::string& on_output, const std::string& on_case) {
    const Tolerance found = load("Identity", "", tensor("y", "[]", dtype, on_output), on_case).outputs[0].tolerance;
    return std::tuple(found.absolute, found.relative, found.allow_nan);
  };
  EXPECT_EQ(tolerance("float64", "", ""), std::tuple(1e-12, 1e-12, false));
  EXPECT_EQ(tolerance("float32", "", ""), std::tuple(1e-5, 1e-5, false));
  EXPECT_EQ(tolerance("float16", "", ""), std::tuple(1e-3, 1e-3, false));
  EXPECT_EQ(tolerance("bfloat16", "", "'allowNaN': true, "), std::tuple(8e-3, 8e-3, true));
  EXPECT_EQ(tolerance("int32", "", ""), std::tuple(0, 0, false));
  EXPECT_EQ(tolerance("float32", ", 'relTolerance': 2", ""), std::tuple(0, 2, false));
  EXPECT_EQ(tolerance("float32", ", 'tolerance': 1", "'tolerance': 3, 'relTolerance': 4, "), std::tuple(1, 4, false));
}

TEST(TensorNames, FindTheirPositions) {
  const auto names = [](const std::string& op, const std::vector<std::string>& given, const std::string& more = "") {
    std::string inputs;
    for (const std::string& name : given) inputs += (inputs.empty() ? "" : ", ") + tensor(name);
    return input_names(load(op, inputs, tensor("y"), more));
  };
  const std::vector<std::string> normalization = {"x", "scale", "b", "inputMean", "inputVar"};
  EXPECT_EQ(names("BatchNormalization", normalization), normalization);
  EXPECT_EQ(names("BatchNormalization", normalization, "'opset': 9, "), normalization);
  EXPECT_THAT(names("Conv", {"bias", "w", "x"}), ElementsAre("x", "w", "bias"));
  EXPECT_THAT(names("Clip", {"max", "input"}), ElementsAre("input", "", "max"));
  EXPECT_THAT(names("Sum", {"x", "data_0", "a"}), ElementsAre("a", "data_0", "x"));
  EXPECT_THAT(names("Where", {"y", "x", "condition"}), ElementsAre("condition", "x", "y"));
  EXPECT_THAT(names("LinearAttention", {"valueT", "keyT", "queryT"}), ElementsAre("queryT", "keyT", "valueT"));
  EXPECT_THAT(file_error([&] { names("Shrink", {"x", "input"}); }),
              HasSubstr("inputs.x: names Shrink's input, and so"));
  EXPECT_EQ(file_error([&] { names("Add", {"a", "z"}); }),
            "inputs.z: is not among the inputs of Add, which are [A, B]");
}

TEST(CaseFile, KnowsTheCollectionsNamesForProductsAndWindows) {
  using Names = std::vector<std::string>;
  const auto listed = [](const Names& names) {
    std::string text;
    for (const std::string& name : names) text += (text.empty() ? "" : ", ") + tensor(name);
    return text;
  };
  for (const auto& [op, inputs, outputs] : std::vector<std::tuple<std::string, Names, Names>>{
           {"Attention", {"q", "k", "v", "attn_mask", "past_key", "past_value"}, {"y", "present_key", "present_value"}},
           {"CausalConvWithState", {"inputT", "weightT", "biasT", "pastStateT"}, {"outputT", "presentStateT"}},
           {"DeformConv", {"x", "w", "offset", "bias", "mask"}, {"y"}},
           {"Einsum", {"a", "b", "c", "d"}, {"y"}},
           {"LSTM", {"x", "w", "r", "b", "sequence_lens", "initial_h", "initial_c", "p"}, {"y", "y_h", "y_c"}},
           {"MaxPool", {"x"}, {"y", "indices"}},
           {"MaxUnpool", {"x", "indices", "output_shape"}, {"output"}},
       }) {
    const Case test = load(op, listed(inputs), listed(outputs));
    EXPECT_EQ(input_names(test), inputs);
    EXPECT_EQ(test.outputs.back().name, outputs.back());
    EXPECT_EQ(test.op.outputs, outputs.size());
  }
}

TEST(CaseFile, MarksConstantInputs) {
  const Case test =
      load("MatMul", tensor("a") + ", " + tensor("b", "[1]", "float32", ", 'constant': true"), tensor("y"));
  EXPECT_EQ(test.inputs[0].tensor.derived_forms(), nullptr);
  EXPECT_NE(test.inputs[1].tensor.derived_forms(), nullptr);
}

TEST(Conventions, MoveInputsFromAttrsAndArgs) {
  const std::string x = tensor("x", "[2, 4]");
  const Case sum = load("ReduceSum", x, tensor("y"), "'attrs': {'axes': [-1]}, ");
  EXPECT_THAT(sum.inputs.at(1).tensor.values<std::int64_t>(), ElementsAre(-1));
  EXPECT_TRUE(sum.op.attributes.empty());
  EXPECT_TRUE(
      load("ReduceSum", x, tensor("y"), "'opset': 11, 'attrs': {'axes': [1]}, ").op.attributes.contains("axes"));
  const Case pad = load("Pad", x + ", " + tensor("constant_value"), tensor("y"), "'attrs': {'pads': [0, 1, 0, 1]}, ");
  EXPECT_THAT(input_names(pad), ElementsAre("x", "pads", "constant_value"));
  EXPECT_THAT(input_names(load("Resize", x, tensor("y"), "'attrs': {'scales': [1, 0.5]}, ")),
              ElementsAre("x", "", "scales"));
  EXPECT_EQ(load("TopK", x, tensor("values"), "'args': {'k': 2}, ").inputs.at(1).tensor.shape(), Shape{1});
  EXPECT_EQ(load("CumSum", x, tensor("y"), "'args': {'axis': 1, 'hint': 8}, ").inputs.at(1).tensor.shape(), Shape{});
  EXPECT_THAT(input_names(load("STFT", x, tensor("y"), "'args': {'frameStep': 1, 'frameLength': 2}, ")),
              ElementsAre("x", "frame_step", "", "frame_length"));
}

TEST(Conventions, ImplyInputsFromOutputShapes) {
  const auto implied = [](const std::string& op, const std::string& outputs, const std::string& more = "") {
    return elements(load(op, tensor("x"), outputs, more).inputs.back().tensor);
  };
  EXPECT_THAT(implied("Resize", tensor("y", "[2, 3, 4]")), ElementsAre(2, 3, 4));
  EXPECT_THAT(implied("Resize", tensor("y", "[2, 3, 4]"), "'attrs': {'axes': [-1, 1]}, "), ElementsAre(4, 3));
  EXPECT_THAT(implied("AffineGrid", tensor("grid", "[5, 3, 4, 2]")), ElementsAre(5, 1, 3, 4));
  EXPECT_THAT(implied("Reshape", tensor("reshaped", "[3, 2]")), ElementsAre(3, 2));
  EXPECT_THAT(implied("Split", tensor("y0", "[2, 1]") + ", " + tensor("y1", "[2, 3]"), "'attrs': {'axis': -1}, "),
              ElementsAre(1, 3));
}

TEST(Conventions, WidenOnlyIndices) {
  const Case top = load("TopK", tensor("x", "[1]", "uint32"), tensor("indices", "[1]", "uint32"));
  EXPECT_EQ(top.inputs[0].tensor.dtype(), DType::uint32);
  EXPECT_EQ(top.outputs[0].type.dtype, DType::int64);
  EXPECT_EQ(top.op.outputs, 2);
  const auto second_input = [](const std::string& op, const std::string& name, const std::string& dtype) {
    return load(op, tensor("x") + ", " + tensor(name, "[1]", dtype), tensor("y")).inputs[1].tensor.dtype();
  };
  EXPECT_EQ(second_input("Gather", "indices", "uint32"), DType::int64);
  EXPECT_EQ(second_input("Gather", "indices", "int32"), DType::int32);
  EXPECT_EQ(second_input("Expand", "shape", "int32"), DType::int64);
  EXPECT_EQ(load("Relu", tensor("x", "[1]", "uint32"), tensor("y")).inputs[0].tensor.dtype(), DType::uint32);
}

TEST(FolderNames, ArePlainAndDistinct) {
  FolderNames names;
  EXPECT_EQ(names.claim("ai.onnx.Abs"), "ai.onnx.Abs");
  EXPECT_EQ(names.claim("../a/b"), "_._a_b");
  EXPECT_EQ(names.claim(".."), "__");
  EXPECT_EQ(names.claim(""), "_");
  EXPECT_EQ(names.claim("a b"), "a_b");
  EXPECT_EQ(names.claim("A/B"), "A_B~2");
  EXPECT_EQ(names.claim("A_B~2"), "A_B_2");
  EXPECT_EQ(names.claim(std::string(500, 'x')).size(), 120);
}

}  // namespace
}  // namespace opkiln::check
