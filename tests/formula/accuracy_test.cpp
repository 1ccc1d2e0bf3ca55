// Error bounds of the formulas, against <cmath> in extended precision.
#include <bit>
#include <cmath>

#include "support/devices.hpp"
#include "support/graphs.hpp"
#include "support/tensors.hpp"

namespace opkiln::testing {
namespace {

using Accuracy = OnEach;

long double true_sigmoid(long double x) { return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x)); }

Tensor every_value(DType short_float) {
  return generate(short_float, {65536}, [&](std::int64_t bits) { return load_element(short_float, &bits, 0); });
}

TEST_P(Accuracy, SigmoidIsWithin4UlpOverFloat32) {
  constexpr std::int64_t step = 1021;
  const Tensor x = Tensor::empty(DType::float32, {(std::int64_t{1} << 32) / step});
  for (std::uint32_t bits = 0; float& value : x.values<float>())
    value = std::bit_cast<float>(std::exchange(bits, bits + step));
  const Tensor y = device().run({"Sigmoid"}, {x})[0];
  double worst = 0;
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const double argument = element(x, i);
    ASSERT_EQ(std::isnan(argument), std::isnan(element(y, i))) << argument;
    if (std::isnan(argument)) continue;
    const double truth = argument < 0 ? std::exp(argument) / (1 + std::exp(argument)) : 1 / (1 + std::exp(-argument));
    worst = std::max(worst, std::ldexp(std::abs(element(y, i) - truth), 23 - std::max(std::ilogb(truth), -126)));
    ASSERT_LE(worst, 4) << argument;
  }
  RecordProperty("worst_ulp", std::to_string(worst));
}

TEST_P(Accuracy, SigmoidIsWithin4UlpOverFloat64) {
  if (!GetParam().has(DType::float64)) GTEST_SKIP();
  Random random(1);
  for (const Tensor& x :
       {uniform(DType::float64, {50000}, -760, 50, random), random_bits(DType::float64, {50000}, random)}) {
    const auto truth = [&](std::int64_t i) { return static_cast<double>(true_sigmoid(element(x, i))); };
    EXPECT_TRUE(is_close(device().run({"Sigmoid"}, {x})[0], generate(x.dtype(), x.shape(), truth), 4));
  }
}

// A float32 result within 4 ULP can round the other way only where the true value is that close to a tie.
TEST_P(Accuracy, SigmoidRoundsOnceForEveryShortFloat) {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    const Tensor x = every_value(dtype);
    const Tensor y = device().run({"Sigmoid"}, {x})[0];
    for (std::int64_t i = 0; i < x.size(); ++i) {
      const auto truth = static_cast<double>(true_sigmoid(element(x, i)));
      ASSERT_EQ(std::isnan(truth), std::isnan(element(y, i)));
      if (std::isnan(truth)) continue;
      const double margin = std::max(truth * 0x1p-21, 0x1p-147);
      ASSERT_GE(element(y, i), to_double(convert(truth - margin, dtype))) << element(x, i);
      ASSERT_LE(element(y, i), to_double(convert(truth + margin, dtype))) << element(x, i);
    }
  }
}

TEST_P(Accuracy, ArithmeticKeepsSubnormalsWhenAsked) {
  Random random(3);
  const auto near_underflow = [&](std::int64_t) {
    const std::array exponents = {-149, -140, -127, -126, -100, -96, -70, -60, 0, 20, 100};
    return std::ldexp(std::uniform_real_distribution(-2.0, 2.0)(random), exponents[random() % exponents.size()]);
  };
  const std::vector inputs = {generate(DType::float32, {20000}, near_underflow),
                              generate(DType::float32, {20000}, near_underflow)};
  for (const auto& [name, arity, ulps] : {std::tuple{"add", 2, 0},
                                          {"subtract", 2, 0},
                                          {"multiply", 2, 1},
                                          {"divide", 2, 3},
                                          {"sqrt", 1, 3},
                                          {"rsqrt", 1, 3}}) {
    const auto build = [&](Builder& builder, const Values& in) {
      return builder.map(formula_of(name, {in.begin(), in.begin() + arity}).keeping_subnormals(true));
    };
    EXPECT_TRUE(is_close(run_graph(device(), inputs, build), run_graph(reference(), inputs, build), ulps)) << name;
  }
}

TEST_P(Accuracy, NormsHandleEveryMagnitudeAndSpecialValue) {
  const std::vector<double> rows = {0,    0,     0,   3e-45,    4e-45, 0,         1e-30,  1,        1e30,
                                    2e38, -2e38, 1,   INFINITY, 1,     -INFINITY, NAN,    INFINITY, 0,
                                    1,    2,     NAN, 5e-14,    6e-14, 1e-40,     1.7e13, 1.8e13,   0};
  const Tensor x = tensor_of(DType::float32, {1, 9, 3}, rows);
  for (const double p : {1.0, 2.0, 3.0, 0.5, 0.02, 1000.0, -1.0}) {
    const Operator op{"GlobalLpPool", {{"p", p}}, 1};
    // The root magnifies the sum's rounding by 1 / p.
    EXPECT_TRUE(is_close(device().run(op, {x})[0], reference().run(op, {x})[0], 4 + 4 / std::abs(p))) << "p = " << p;
  }
}

TEST_P(Accuracy, ExtremesAreExactOnAnyBits) {
  Random random(5);
  const auto tiny = [&](std::int64_t) { return std::ldexp(std::uniform_real_distribution(-1.0, 1.0)(random), -130); };
  for (const Tensor& x : {random_bits(DType::float32, {300, 90}, random), generate(DType::float32, {300, 90}, tiny),
                          tensor_of(DType::float32, {2, 2}, {-INFINITY, -INFINITY, INFINITY, INFINITY})}) {
    const std::vector inputs = {x, Tensor::of<std::int64_t>({1}, {1})};
    for (const char* name : {"ReduceMax", "ReduceMin"}) {
      EXPECT_TRUE(is_close(device().run({name}, inputs)[0], reference().run({name}, inputs)[0], 0)) << name;
    }
    const Operator arg_min{"ArgMin", {{"axis", 1}}};
    EXPECT_TRUE(is_close(device().run(arg_min, {x})[0], reference().run(arg_min, {x})[0], 0));
  }
}

// Softmax and the norms, on rows whose spread would overflow or cancel in the textbook formulas.
TEST_P(Accuracy, RowsOfExtremeValuesStayRight) {
  const Tensor x =
      tensor_of(DType::float32, {5, 3},
                {-INFINITY, 0, -90, 3e20, -1e20, 5e20, 1e4, 1e4 + 1, 1e4 + 2, -1e30, -1e30, -1e30, NAN, 0, 1});
  const Tensor ones = tensor_of(DType::float32, {3}, {1, 1, 1});
  const Tensor last = Tensor::of<std::int64_t>({1}, {1});
  for (const auto& [name, inputs] : std::map<std::string, std::vector<Tensor>>{{"Softmax", {x}},
                                                                               {"LogSoftmax", {x}},
                                                                               {"ReduceLogSumExp", {x, last}},
                                                                               {"RMSNormalization", {x, ones}},
                                                                               {"LpNormalization", {x}}}) {
    EXPECT_TRUE(is_close(device().run({name}, inputs)[0], reference().run({name}, inputs)[0], 8, 1e-37)) << name;
  }
}

TEST_P(Accuracy, LongSumsDoNotDrift) {
  const Tensor x = generate(DType::float32, {1, 1, 1 << 23}, [](std::int64_t) { return 0.1; });
  const Tensor expected = tensor_of(DType::float32, {1, 1, 1}, {double{0.1F} * (1 << 23)});
  EXPECT_TRUE(is_close(device().run({"GlobalLpPool", {{"p", 1}}}, {x})[0], expected, 32));
}

INSTANTIATE_TEST_SUITE_P(Targets, Accuracy, ::testing::ValuesIn(targets()), OnEach::name);

}  // namespace
}  // namespace opkiln::testing
