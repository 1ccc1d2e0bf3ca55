#include "reference/expressions.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "core/error.hpp"

namespace opkiln::reference {
namespace {

// Holds every 64-bit integer, signed or not.
__extension__ using Exact = __int128;

template <class T>
T as(const Number& number) {
  return std::visit([](auto value) { return static_cast<T>(value); }, number);
}

Number result(double value) { return value; }
Number result(Exact value) { return static_cast<std::uint64_t>(value); }

// Calls a function of as many T as it takes.
template <class T, class Function, class... Unpacked>
Number call(const Number* arguments, Unpacked... unpacked) {
  if constexpr (std::is_invocable_v<Function, Unpacked...>) {
    return result(static_cast<T>(Function{}(unpacked...)));
  } else {
    return call<T, Function>(arguments + 1, unpacked..., as<T>(*arguments));
  }
}

template <class Function>
Expression reals(Function /*function*/) {
  return [](const Number* arguments, DType) { return call<double, Function>(arguments); };
}

template <class Function>
Expression integers(Function /*function*/) {
  return [](const Number* arguments, DType) { return call<Exact, Function>(arguments); };
}

template <class ForReals, class ForIntegers>
Expression numbers(ForReals /*for_reals*/, ForIntegers /*for_integers*/) {
  return [](const Number* arguments, DType lane) {
    return is_float(lane) ? call<double, ForReals>(arguments) : call<Exact, ForIntegers>(arguments);
  };
}

template <class Function>
Expression numbers(Function function) {
  return numbers(function, function);
}

template <class T>
T larger(T a, T b) {
  return a > b || std::isnan(static_cast<double>(a)) ? a : b;
}

template <class T>
T smaller(T a, T b) {
  return a < b || std::isnan(static_cast<double>(a)) ? a : b;
}

double floored_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return std::copysign(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest, b);
}

// Enough to empty any lane, which is what a count out of range does.
int shift_count(Exact count) { return count < 0 || count > 64 ? 64 : static_cast<int>(count); }

Exact integer_power(Exact base, Exact exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? integer_power(base, -exponent) : 0;
  if (exponent == 0) return 1;
  const auto root = static_cast<std::uint64_t>(integer_power(base, exponent / 2));
  return root * root * (exponent % 2 == 0 ? 1 : static_cast<std::uint64_t>(base));
}

// The activations round their arguments in long double, since their tails magnify that rounding.
using Long = long double;

// x times a weight, where a weight of 0 overrules an infinite x.
Long weighted(Long x, Long weight) { return weight == 0 ? 0 : x * weight; }
Long gelu(Long x) { return weighted(x, std::erfc(-x / std::numbers::sqrt2_v<Long>) / 2); }

Long sigmoid(Long x) { return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x)); }
Long softplus(Long x) { return x > 0 ? x + std::log1p(std::exp(-x)) : std::log1p(std::exp(x)); }

template <DType Type>
Expression decoding() {
  return reals([](double code) { return to_double(from_bits(static_cast<std::uint64_t>(code), Type)); });
}

template <DType Type>
Expression encoding() {
  return reals([](double x, double limit) {
    return to_bits(std::abs(x) <= limit ? std::clamp(x, -largest_finite(Type), largest_finite(Type)) : x, Type);
  });
}

double encode_exponent(double x, double threshold, double saturate) {
  double code = std::logb(x) + 127;
  const double significand = std::abs(x) / std::exp2(std::logb(x));
  if (significand > 1 && significand >= threshold) ++code;
  if (saturate != 0) code = std::clamp(code, 0.0, 254.0);
  return code >= 0 && code <= 254 ? code : 255;
}

const std::map<std::string_view, Expression> expressions = {
    // Steps of softmax, the norms and ArgMax.
    {"exp_below", reals([](double x, double top) { return std::exp(x - top); })},
    {"index_if_extreme",
     [](const Number* x, DType lane) {
       const bool found = x[0] == x[1] || std::isnan(to_double(x[0]));
       return found ? x[2] : convert(is_float(lane) ? 0x1p127 : INFINITY, lane);
     }},
    {"add_weighted", reals([](double sum, double weight, double x) { return weight == 0 ? sum : sum + weight * x; })},
    {"subtract_both", reals([](double x, double a, double b) { return x - a - b; })},
    {"shared_length", reals([](double low, double high, double other_low, double other_high) {
       return larger(smaller(high, other_high) - larger(low, other_low), 0.0);
     })},
    {"overlap_exceeds", reals([](double height, double width, double area, double other_area, double threshold) {
       return threshold < height * width / (area + other_area - height * width);
     })},
    {"sum_of_products", reals([](double a, double b, double c, double d) { return a * b + c * d; })},
    {"inverse_deviation", reals([](double deviation, double epsilon) {
       return 1 /
              (epsilon < 0 ? std::sqrt(deviation * deviation + epsilon) : std::hypot(deviation, std::sqrt(epsilon)));
     })},

    // Arithmetic and rounding.
    {"abs", numbers([](double x) { return std::abs(x); }, [](Exact x) { return x < 0 ? -x : x; })},
    {"add", numbers([](auto a, auto b) { return a + b; })},
    {"ceil", reals([](double x) { return std::ceil(x); })},
    {"clip", numbers([](auto x, auto low, auto high) { return smaller(larger(x, low), high); })},
    {"copysign", reals([](double magnitude, double x) { return std::copysign(magnitude, x); })},
    {"divide", numbers([](double a, double b) { return a / b; }, [](Exact a, Exact b) { return b == 0 ? 0 : a / b; })},
    {"floor", reals([](double x) { return std::floor(x); })},
    {"maximum", numbers([](auto a, auto b) { return larger(a, b); })},
    {"minimum", numbers([](auto a, auto b) { return smaller(a, b); })},
    {"multiply",
     numbers([](double a, double b) { return a * b; },
             [](Exact a, Exact b) { return static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b); })},
    {"negate", numbers([](auto x) { return -x; })},
    {"remainder", numbers([](double a, double b) { return floored_remainder(a, b); },
                          [](Exact a, Exact b) { return b == 0 ? 0 : (a % b + b) % b; })},
    {"round", reals([](double x) { return std::rint(x); })},
    {"rsqrt", reals([](double x) { return 1 / std::sqrt(x); })},
    {"sign", numbers([](auto x) { return x < 0    ? -1
                                         : x > 0  ? 1
                                         : x == 0 ? 0
                                                  : x; })},
    {"sqrt", reals([](double x) { return std::sqrt(x); })},
    {"standardize", reals([](double x, double mean, double inverse_deviation, double scale, double bias) {
       return (x - mean) * inverse_deviation * scale + bias;
     })},
    {"subtract", numbers([](auto a, auto b) { return a - b; })},
    {"truncated_remainder",
     numbers([](double a, double b) { return std::fmod(a, b); }, [](Exact a, Exact b) { return b == 0 ? 0 : a % b; })},

    // Comparison, selection and bits.
    {"bit_and", integers([](Exact a, Exact b) { return a & b; })},
    {"bit_or", integers([](Exact a, Exact b) { return a | b; })},
    {"bit_xor", integers([](Exact a, Exact b) { return a ^ b; })},
    {"equal", numbers([](auto a, auto b) { return a == b; })},
    {"if_less", numbers([](auto a, auto b, auto yes, auto no) { return a < b ? yes : no; })},
    {"is_infinite", reals([](double x, double negative, double positive) {
       return !std::isinf(x) ? 0 : x < 0 ? negative : positive;
     })},
    {"is_nan", reals([](double x) { return std::isnan(x); })},
    {"less", numbers([](auto a, auto b) { return a < b; })},
    {"less_equal", numbers([](auto a, auto b) { return a <= b; })},
    {"shift_left", integers([](Exact x, Exact count) { return x << shift_count(count); })},
    {"shift_right", integers([](Exact x, Exact count) { return x >> shift_count(count); })},
    {"where", numbers([](auto condition, auto yes, auto no) { return condition != 0 ? yes : no; })},

    // Transcendental functions.
    {"acos", reals([](double x) { return std::acos(x); })},
    {"acosh", reals([](double x) { return std::acosh(x); })},
    {"asin", reals([](double x) { return std::asin(x); })},
    {"asinh", reals([](double x) { return std::asinh(x); })},
    {"atan", reals([](double x) { return std::atan(x); })},
    {"atanh", reals([](double x) { return std::atanh(x); })},
    {"cos", reals([](double x) { return std::cos(x); })},
    {"cosh", reals([](double x) { return std::cosh(x); })},
    {"erf", reals([](double x) { return std::erf(x); })},
    {"exp", reals([](double x) { return std::exp(x); })},
    {"log", reals([](double x) { return std::log(x); })},
    {"sin", reals([](double x) { return std::sin(x); })},
    {"sinh", reals([](double x) { return std::sinh(x); })},
    {"tan", reals([](double x) { return std::tan(x); })},
    {"tanh", reals([](double x) { return std::tanh(x); })},
    {"power",
     numbers([](double x, double y) { return std::pow(x, y); }, [](Exact x, Exact n) { return integer_power(x, n); })},

    // Activations.
    {"celu", reals([](Long x, Long alpha) { return x < 0 ? alpha * std::expm1(x / alpha) : x; })},
    {"elu", reals([](double x, double alpha) { return x < 0 ? alpha * std::expm1(x) : x; })},
    {"gelu", reals([](Long x) { return gelu(x); })},
    {"gelu_of_float16", reals([](Long x) { return gelu(x); })},
    {"gelu_tanh", reals([](Long x) {
       return weighted(x, sigmoid(2 * std::sqrt(2 / std::numbers::pi_v<Long>) * (x + 0.044715L * x * x * x)));
     })},
    {"hard_sigmoid", reals([](Long x, Long alpha, Long beta) { return std::clamp<Long>(alpha * x + beta, 0, 1); })},
    {"hard_swish", reals([](Long x) { return weighted(x, std::clamp<Long>((x + 3) / 6, 0, 1)); })},
    {"leaky_relu", numbers([](auto x, auto slope) { return x < 0 ? x * slope : x; })},
    {"mish", reals([](Long x) { return weighted(x, std::tanh(softplus(x))); })},
    {"selu", reals([](Long x, Long alpha, Long gamma) { return gamma * (x < 0 ? alpha * std::expm1(x) : x); })},
    {"shrink", reals([](double x, double lambd, double bias) {
       return x < -lambd ? x + bias : x > lambd ? x - bias : 0;
     })},
    {"sigmoid", reals([](double x) { return sigmoid(x); })},
    {"softplus", reals([](double x) { return softplus(x); })},
    {"softsign", reals([](double x) { return std::isinf(x) ? std::copysign(1.0, x) : x / (1 + std::abs(x)); })},
    {"swish", reals([](Long x, Long alpha) { return weighted(x, sigmoid(alpha * x)); })},

    // Quantisation, which is a step function, and so has to see the float32 quotient that the specification names.
    {"quantize", reals([](float x, float scale, float zero) { return std::rint(x / scale) + zero; })},
    {"quantize_to_float", reals([](float x, float scale, float zero) { return x / scale + zero; })},
    {"requantize", reals([](float x, float factor, float zero) { return std::rint(x * factor) + zero; })},
    {"dequantize", reals([](double x, double scale, double zero) { return (x - zero) * scale; })},
    {"decode_float8_e4m3fn", decoding<DType::float8_e4m3fn>()},
    {"encode_float8_e4m3fn", encoding<DType::float8_e4m3fn>()},
    {"decode_float8_e4m3fnuz", decoding<DType::float8_e4m3fnuz>()},
    {"encode_float8_e4m3fnuz", encoding<DType::float8_e4m3fnuz>()},
    {"decode_float8_e5m2", decoding<DType::float8_e5m2>()},
    {"encode_float8_e5m2", encoding<DType::float8_e5m2>()},
    {"decode_float8_e5m2fnuz", decoding<DType::float8_e5m2fnuz>()},
    {"encode_float8_e5m2fnuz", encoding<DType::float8_e5m2fnuz>()},
    {"decode_float4_e2m1fn", decoding<DType::float4_e2m1fn>()},
    {"encode_float4_e2m1fn", encoding<DType::float4_e2m1fn>()},
    {"decode_float8_e8m0fnu", decoding<DType::float8_e8m0fnu>()},
    {"encode_float8_e8m0fnu",
     reals([](double x, double threshold, double saturate) { return encode_exponent(x, threshold, saturate); })},
};

}  // namespace

Expression expression_named(std::string_view name) {
  const auto found = expressions.find(name);
  if (found == expressions.end()) unsupported("the reference has no expression for {}", name);
  return found->second;
}

}  // namespace opkiln::reference
