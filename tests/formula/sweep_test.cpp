// Error bounds of the transcendental operators on every target, against <cmath> in a wider type.
//
// OPKILN_SWEEP multiplies the number of float32 arguments. The worst errors are recorded as test properties.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iomanip>
#include <numbers>

#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace opkiln::testing {
namespace {

struct Function {
  template <class Truth>
  Function(std::string label, Operator call, double reach, Truth truth, double bound = 4)
      : name(std::move(label)),
        op(std::move(call)),
        range(reach),
        in_double(truth),
        in_long_double(truth),
        ulps(bound) {}
  template <class Truth>
  Function(const std::string& label, double reach, Truth truth, double bound = 4)
      : Function(label, {label}, reach, truth, bound) {}

  std::string name;
  Operator op;
  double range;  // Arguments up to this magnitude are sampled more densely.
  double (*in_double)(double);
  long double (*in_long_double)(long double);
  double ulps;
};

std::ostream& operator<<(std::ostream& out, const Function& function) { return out << function.name; }

// x sigmoid(z), and its limit where x is infinite.
template <class T>
T gated(T x, T z) {
  return z < -2000 ? 0 : z < 0 ? x * std::exp(z) / (1 + std::exp(z)) : x / (1 + std::exp(-z));
}

template <class T>
T softplus(T x) {
  return x > 0 ? x + std::log1p(std::exp(-x)) : std::log1p(std::exp(x));
}

std::vector<Function> functions() {
  using std::numbers::pi_v;
  return {
      {"Exp", 110, [](auto x) { return std::exp(x); }},
      {"Log", 3, [](auto x) { return std::log(x); }},
      {"Sqrt", 4, [](auto x) { return std::sqrt(x); }},
      {"Reciprocal", 4, [](auto x) { return 1 / x; }},
      {"Sin", 1e5, [](auto x) { return std::sin(x); }},
      {"Cos", 1e5, [](auto x) { return std::cos(x); }},
      {"Tan", 1e5, [](auto x) { return std::tan(x); }},
      {"Asin", 1, [](auto x) { return std::asin(x); }},
      {"Acos", 1, [](auto x) { return std::acos(x); }},
      {"Atan", 4, [](auto x) { return std::atan(x); }},
      {"Sinh", 91, [](auto x) { return std::sinh(x); }},
      {"Cosh", 91, [](auto x) { return std::cosh(x); }},
      {"Tanh", 10, [](auto x) { return std::tanh(x); }},
      {"Asinh", 4, [](auto x) { return std::asinh(x); }},
      {"Acosh", 4, [](auto x) { return std::acosh(x); }},
      {"Atanh", 1, [](auto x) { return std::atanh(x); }},
      {"Erf", 5, [](auto x) { return std::erf(x); }},
      {"Softplus", 110, [](auto x) { return softplus(x); }},
      {"Softsign", 4, []<class T>(T x) { return std::isinf(x) ? std::copysign(T{1}, x) : x / (1 + std::abs(x)); }},
      {"Mish", 110, [](auto x) { return x < -2000 ? 0 : x * std::tanh(softplus(x)); }},
      {"HardSwish", 4, [](auto x) { return x <= -3  ? 0
                                           : x >= 3 ? x
                                                    : x * (x + 3) / 6; }},
      {"Elu", {"Elu", {{"alpha", 0.7}}}, 20, [](auto x) { return x < 0 ? 0.7F * std::expm1(x) : x; }},
      {"Celu", {"Celu", {{"alpha", 0.7}}}, 20, [](auto x) { return x < 0 ? 0.7F * std::expm1(x / 0.7F) : x; }},
      {"Selu", 20, [](auto x) { return 1.05070102F * (x < 0 ? 1.67326319F * std::expm1(x) : x); }},
      {"Swish", {"Swish", {{"alpha", 1.702}}}, 70, [](auto x) { return gated(x, 1.702F * x); }},
      {"Gelu", 16, []<class T>(T x) { return x < -50 ? 0 : x * (std::erfc(-x / std::sqrt(T{2})) / 2); }, 8},
      {"GeluTanh",
       {"Gelu", {{"approximate", "tanh"}}},
       12,
       []<class T>(T x) { return gated(x, 2 * std::sqrt(2 / pi_v<T>) * (x + T{44715} / 1000000 * x * x * x)); }},
  };
}

std::int64_t sweep_size() {
  const char* const factor = std::getenv("OPKILN_SWEEP");
  return (factor != nullptr ? std::stoll(factor) : 1) << 20;
}

// The special values, then in turn: any bit pattern, a uniform value in the range, and one in a random part of it.
Tensor arguments(DType dtype, std::int64_t count, double range) {
  const std::vector<double> special = {0, 1, 0.5, 2, 1e-45, 1e-40, 1.2e-38, 3.4e38, 88.72, 89.41, INFINITY, NAN};
  Random random(count);
  return generate(dtype, {count}, [&](std::int64_t i) -> Number {
    if (i < 2 * std::ssize(special)) return i % 2 == 0 ? special[i / 2] : -special[i / 2];
    if (i % 3 == 0) return from_bits(random(), dtype);
    return std::ldexp(std::uniform_real_distribution(-range, range)(random),
                      i % 3 == 1 ? 0 : -static_cast<int>(random() % 18));
  });
}

// In units of T's last place. An infinity counts as the first power of two out of range.
template <class T, class Wide>
double error_in_ulps(T got, Wide truth) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(got) || std::isnan(truth)) return std::isnan(got) == std::isnan(truth) ? 0 : INFINITY;
  static const Wide top = std::ldexp(Wide{1}, Limits::max_exponent);
  truth = std::clamp(truth, -top, top);
  const int exponent = std::clamp(std::ilogb(truth), Limits::min_exponent - 1, Limits::max_exponent - 1);
  return static_cast<double>(
      std::ldexp(std::abs(std::clamp<Wide>(got, -top, top) - truth), Limits::digits - 1 - exponent));
}

double flushed(double x) { return std::abs(x) < 0x1p-126 ? std::copysign(0.0, x) : x; }

// A GPU may take a subnormal argument for zero, and lose a subnormal amount of a result.
template <class Truth>
bool is_flushed(float got, double x, double y, const Truth& function) {
  if (std::abs(got - function(x, y)) <= 0x1p-126) return true;
  return (flushed(x) != x || flushed(y) != y) && error_in_ulps(got, function(flushed(x), flushed(y))) <= 0.5;
}

// `function` takes the first and the last input, in the type Wide.
template <class T, class Wide, class Truth>
void sweep(const Operator& op, const std::vector<Tensor>& inputs, double bound, const Truth& function) {
  const std::span<T> x = inputs[0].values<T>();
  const std::span<T> y = inputs.back().values<T>();
  std::vector<Wide> truth(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) truth[i] = function(x[i], y[i]);
  for (const Configuration& target : targets()) {
    if (!target.has(dtype_of<T>())) continue;
    const Tensor result = target.device().run(op, inputs)[0];
    const std::span<T> got = result.values<T>();
    std::pair<double, std::int64_t> worst;
    for (std::int64_t i = 0; i < result.size(); ++i) {
      const double error = error_in_ulps(got[i], truth[i]);
      if (error <= worst.first) continue;
      if (target.options.kind != DeviceKind::webgpu || !is_flushed(got[i], x[i], y[i], function)) worst = {error, i};
    }
    const auto [error, i] = worst;
    EXPECT_LE(error, bound) << target.name << ": " << std::setprecision(17) << x[i] << ", " << y[i] << " gives "
                            << got[i] << ", not " << truth[i];
    ::testing::Test::RecordProperty(target.name, std::to_string(error));
  }
}

using Sweep = ::testing::TestWithParam<Function>;

TEST_P(Sweep, Float32) {
  const Function& f = GetParam();
  sweep<float, double>(f.op, {arguments(DType::float32, sweep_size(), f.range)}, f.ulps,
                       [&](double x, double) { return f.in_double(x); });
}

TEST_P(Sweep, Float64) {
  const Function& f = GetParam();
  if (std::numeric_limits<long double>::digits < 64) GTEST_SKIP() << "there is no wider type to judge by";
  if (f.name == "Celu") GTEST_SKIP() << "ONNX defines it for float32 only";
  sweep<double, long double>(f.op, {arguments(DType::float64, 30000, 8 * f.range)}, f.ulps,
                             [&](long double x, long double) { return f.in_long_double(x); });
}

INSTANTIATE_TEST_SUITE_P(Unary, Sweep, ::testing::ValuesIn(functions()),
                         [](const auto& info) { return info.param.name; });

void sweep_power(const Tensor& x, const Tensor& y, double bound) {
  sweep<float, double>({"Pow"}, {x, y}, bound, [](double a, double b) { return std::pow(a, b); });
}

TEST(PowerSweep, ResultsOfEveryMagnitude) {
  Random random(2);
  const Tensor x = arguments(DType::float32, sweep_size(), 2);
  const auto exponent = [&](std::int64_t i) {
    const double y = std::uniform_real_distribution(-110.0, 95.0)(random) / std::log(std::abs(element(x, i)));
    return element(x, i) < 0 && i % 8 != 0 ? std::round(y) : y;
  };
  sweep_power(x, generate(x.dtype(), x.shape(), exponent), 4);
}

TEST(PowerSweep, SpecialValues) {
  const std::vector<double> values = {0, 1, 2, 3, 5, 0.5, 2.5, 1e-40, 1e-30, 0x1p24 - 1, 0x1p24, 3e38, INFINITY, NAN};
  const std::int64_t count = 2 * std::ssize(values);
  const auto value = [&](std::int64_t i) { return i % 2 == 0 ? values[i / 2] : -values[i / 2]; };
  sweep_power(generate(DType::float32, {count * count}, [&](std::int64_t i) { return value(i / count); }),
              generate(DType::float32, {count * count}, [&](std::int64_t i) { return value(i % count); }), 4);
}

TEST(PowerSweep, ExactPowersAreExact) {
  std::vector<double> x;
  std::vector<double> y;
  for (int base = 2; base <= 4096; ++base) {
    x.insert(x.end(), {1.0 * base * base, std::ldexp(1, base % 7 - 3)});
    y.insert(y.end(), {0.5, base % 81 - 40.0});
    for (int n = 1; std::pow(base, n) <= 0x1p24; ++n) {
      x.push_back(-base);
      y.push_back(n);
    }
  }
  sweep_power(tensor_of(DType::float32, {std::ssize(x)}, x), tensor_of(DType::float32, {std::ssize(y)}, y), 0);
}

TEST(DivisionSweep, IsCorrectlyRoundedButForNearTies) {
  Random random(4);
  const std::vector inputs = {uniform(DType::float32, {sweep_size()}, -100, 100, random),
                              uniform(DType::float32, {sweep_size()}, -100, 100, random)};
  sweep<float, double>({"Div"}, inputs, 0.501, [](double a, double b) { return a / b; });
}

}  // namespace
}  // namespace opkiln::testing
