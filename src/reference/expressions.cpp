#include "reference/expressions.hpp"

#include <algorithm>
#include <cmath>
#include <map>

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

const std::map<std::string_view, Expression> expressions = {
    // Steps of softmax, the norms and ArgMax.
    {"exp_below", reals([](double x, double top) { return std::exp(x - top); })},
    {"index_if_extreme",
     [](const Number* x, DType lane) {
       const bool found = x[0] == x[1] || std::isnan(to_double(x[0]));
       return found ? x[2] : convert(is_float(lane) ? 0x1p127 : INFINITY, lane);
     }},
    {"inverse_deviation", reals([](double deviation, double epsilon) {
       return 1 /
              (epsilon < 0 ? std::sqrt(deviation * deviation + epsilon) : std::hypot(deviation, std::sqrt(epsilon)));
     })},

    // Arithmetic and rounding.
    {"abs", numbers([](double x) { return std::abs(x); }, [](Exact x) { return x < 0 ? -x : x; })},
    {"add", numbers([](auto a, auto b) { return a + b; })},
    {"ceil", reals([](double x) { return std::ceil(x); })},
    {"clip", numbers([](auto x, auto low, auto high) { return smaller(larger(x, low), high); })},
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
    {"is_nan", reals([](double x) { return std::isnan(x); })},
    {"less", numbers([](auto a, auto b) { return a < b; })},
    {"less_equal", numbers([](auto a, auto b) { return a <= b; })},
    {"shift_left", integers([](Exact x, Exact count) { return x << shift_count(count); })},
    {"shift_right", integers([](Exact x, Exact count) { return x >> shift_count(count); })},
    {"where", numbers([](auto condition, auto yes, auto no) { return condition != 0 ? yes : no; })},

    // Transcendental functions.
    {"cos", reals([](double x) { return std::cos(x); })},
    {"exp", reals([](double x) { return std::exp(x); })},
    {"log", reals([](double x) { return std::log(x); })},

    // Activations.
    {"shrink", reals([](double x, double lambd, double bias) {
       return x < -lambd ? x + bias : x > lambd ? x - bias : 0;
     })},
    {"sigmoid", reals([](double x) { return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x)); })},
};

}  // namespace

Expression expression_named(std::string_view name) {
  const auto found = expressions.find(name);
  if (found == expressions.end()) unsupported("the reference has no expression for {}", name);
  return found->second;
}

}  // namespace opkiln::reference
