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

const std::map<std::string_view, Expression> expressions = {
    {"abs", reals([](double x) { return std::abs(x); })},
    {"add", numbers([](auto a, auto b) { return a + b; })},
    {"clip", integers([](Exact x, Exact low, Exact high) { return std::min(std::max(x, low), high); })},
    {"divide", reals([](double a, double b) { return a / b; })},
    {"if_less", integers([](Exact a, Exact b, Exact yes, Exact no) { return a < b ? yes : no; })},
    {"multiply",
     numbers([](double a, double b) { return a * b; },
             [](Exact a, Exact b) { return static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b); })},
    {"rsqrt", reals([](double x) { return 1 / std::sqrt(x); })},
    {"shrink", reals([](double x, double lambd, double bias) {
       return x < -lambd ? x + bias : x > lambd ? x - bias : 0;
     })},
    {"sigmoid", reals([](double x) { return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x)); })},
    {"sqrt", reals([](double x) { return std::sqrt(x); })},
    {"standardize", reals([](double x, double mean, double inverse_deviation, double scale, double bias) {
       return (x - mean) * inverse_deviation * scale + bias;
     })},
    {"subtract", numbers([](auto a, auto b) { return a - b; })},
};

}  // namespace

Expression expression_named(std::string_view name) {
  const auto found = expressions.find(name);
  if (found == expressions.end()) unsupported("the reference has no expression for {}", name);
  return found->second;
}

}  // namespace opkiln::reference
