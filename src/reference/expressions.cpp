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

// Pairwise, so that the sum of float64 elements is as good as the kernels' own.
template <class Term>
double sum_of(std::span<const Number> elements, const Term& term) {
  if (elements.size() > 8) {
    const std::size_t half = elements.size() / 2;
    return sum_of(elements.first(half), term) + sum_of(elements.subspan(half), term);
  }
  double sum = 0;
  for (const Number& element : elements) sum += term(as<double>(element));
  return sum;
}

Number power_norm(std::span<const Number> elements, double p, DType /*lane*/) {
  double leading = p > 0 ? 0 : INFINITY;
  for (const Number& element : elements) {
    const double magnitude = std::abs(as<double>(element));
    if (std::isnan(magnitude)) return magnitude;
    leading = p > 0 ? std::max(leading, magnitude) : std::min(leading, magnitude);
  }
  if (leading == 0 || std::isinf(leading)) return leading;
  return leading * std::pow(sum_of(elements, [&](double x) { return std::pow(std::abs(x) / leading, p); }), 1 / p);
}

template <auto Term>
Number sum(std::span<const Number> elements, double /*parameter*/, DType /*lane*/) {
  return sum_of(elements, Term);
}

const std::map<std::string_view, FoldExpression> folds = {
    {"euclidean_norm",
     [](std::span<const Number> elements, double, DType lane) { return power_norm(elements, 2, lane); }},
    {"power_norm", power_norm},
    {"sum", sum<[](double x) { return x; }>},
    {"sum_of_magnitudes", sum<[](double x) { return std::abs(x); }>},
    {"sum_of_squares", sum<[](double x) { return x * x; }>},
};

template <class Table>
auto look_up(const Table& table, std::string_view name) {
  const auto found = table.find(name);
  if (found == table.end()) unsupported("the reference has no expression for {}", name);
  return found->second;
}

}  // namespace

Expression expression_named(std::string_view name) { return look_up(expressions, name); }
FoldExpression fold_named(std::string_view name) { return look_up(folds, name); }

}  // namespace opkiln::reference
