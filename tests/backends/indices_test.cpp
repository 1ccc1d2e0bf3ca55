// An index out of range is an error on every device, and nothing outside a tensor is touched.
#include <gmock/gmock.h>

#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace opkiln::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using enum DType;

struct Call {
  Operator op;
  std::vector<Tensor> inputs;
};

Tensor ramp(const Shape& shape) {
  return generate(float32, shape, [](std::int64_t i) { return i; });
}

// Each indexes an axis of size 3 with 1 and then with `index`.
std::vector<Call> calls_with(std::int64_t index) {
  const auto indices = [&](const Shape& shape) { return Tensor::of<std::int64_t>({1, index}, shape); };
  const Attributes adding = {{"reduction", std::string("add")}};
  return {
      {{"Gather"}, {ramp({3, 4}), indices({2})}},
      {{"GatherElements"}, {ramp({3, 4}), indices({1, 2})}},
      {{"GatherND"}, {ramp({3, 4}), indices({2, 1})}},
      {{"GatherND"}, {ramp({4, 3}), indices({1, 2})}},
      {{"ReverseSequence"}, {ramp({3, 2}), Tensor::of<std::int64_t>({1, index > 0 ? index + 1 : index}, {2})}},
      {{.name = "Scatter", .opset = 9}, {ramp({3}), indices({2}), ramp({2})}},
      {{"ScatterElements"}, {ramp({3, 4}), indices({1, 2}), ramp({1, 2})}},
      {{"ScatterElements", adding}, {ramp({3, 4}), indices({1, 2}), ramp({1, 2})}},
      {{"ScatterND"}, {ramp({3, 4}), indices({2, 1}), ramp({2, 4})}},
      {{"TensorScatter"}, {ramp({2, 3, 4}), ramp({2, 1, 4}), indices({2})}},
  };
}

// The last is in range in its low word.
constexpr std::int64_t bad_indices[] = {3, -4, std::numeric_limits<std::int64_t>::min() + 3,
                                        (std::int64_t{1} << 32) + 1};

auto is_error_of(const Call& call) {
  return AllOf(StartsWith("invalid: " + call.op.name + ": "), HasSubstr("but the axis has size 3"));
}

class BadIndex : public OnEach {};

TEST_P(BadIndex, IsAnErrorAfterWhichTheDeviceWorks) {
  for (const std::int64_t index : bad_indices) {
    for (const Call& call : calls_with(index))
      EXPECT_THAT(error_of([&] { device().run(call.op, call.inputs); }), is_error_of(call)) << index;
  }
  for (const Call& call : calls_with(2))
    EXPECT_TRUE(has_same_bits(device().run(call.op, call.inputs)[0], reference().run(call.op, call.inputs)[0]))
        << call.op.name;
}

TEST_P(BadIndex, IsAnErrorInCompressOnlyWhereTheConditionHolds) {
  const Call call{{"Compress"}, {ramp({3}), tensor_of(boolean, {4}, {0, 1, 0, 1})}};
  EXPECT_THAT(error_of([&] { device().run(call.op, call.inputs); }), is_error_of(call));
  EXPECT_TRUE(has_same_bits(device().run(call.op, {ramp({3}), tensor_of(boolean, {4}, {0, 1, 0, 0})})[0],
                            tensor_of(float32, {1}, {1})));
}

INSTANTIATE_TEST_SUITE_P(On, BadIndex,
                         ::testing::Values(Configuration{"cpu", {}},
                                           Configuration{"reference", {.kind = DeviceKind::reference}},
                                           Configuration{"webgpu", {.kind = DeviceKind::webgpu}}),
                         OnEach::name);

std::vector<Tensor> uploaded(std::vector<Tensor> tensors) {
  for (Tensor& tensor : tensors) tensor = gpu().upload(tensor);
  return tensors;
}

TEST(ResidentBadIndex, IsAnErrorOnceAtTheNextWait) {
  const std::vector<Call> good = calls_with(2);
  for (std::size_t i = 0; const Call& call : calls_with(3)) {
    const Tensor output = gpu().run(call.op, uploaded(call.inputs))[0];
    EXPECT_THAT(error_of([&] { output.copy(); }), is_error_of(call));
    gpu().run(call.op, uploaded(call.inputs));
    EXPECT_THAT(error_of([&] { gpu().synchronize(); }), is_error_of(call));
    EXPECT_EQ(error_of([&] { gpu().synchronize(); }), "no error");
    const std::vector<Tensor>& inputs = good[i++].inputs;
    EXPECT_TRUE(has_same_bits(gpu().run(call.op, uploaded(inputs))[0].copy(), reference().run(call.op, inputs)[0]));
  }
}

TEST(Gather, ReadsATableThatIsLargerThanOneBinding) {
  const Device small({.kind = DeviceKind::webgpu, .binding_limit = 32768});
  Random random(5);
  for (const DType dtype : {uint8, float16, float32, int64}) {
    const auto rows = static_cast<std::int64_t>(120000 / 7 / size_of(dtype));
    const std::vector<Tensor> inputs = {random_bits(dtype, {rows, 7}, random),
                                        generate(int32, {rows}, [&](std::int64_t i) { return -1 - i; })};
    EXPECT_TRUE(has_same_bits(small.run({"Gather"}, inputs)[0], reference().run({"Gather"}, inputs)[0]))
        << name_of(dtype);
  }
  EXPECT_THAT(error_of([&] { small.run({"Gather"}, {ramp({40000}), tensor_of(int64, {1}, {0})}); }),
              AllOf(StartsWith("unsupported: "), HasSubstr("32768")));
}

}  // namespace
}  // namespace opkiln::testing
