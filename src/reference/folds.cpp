#include <algorithm>
#include <cmath>
#include <map>

#include "reference/expressions.hpp"

namespace opkiln::reference {
namespace {

// Pairwise, so that the sum of float64 elements is as good as the kernels' own.
template <class Term>
double sum_of(std::span<const Number> elements, const Term& term) {
  if (elements.size() > 8) {
    const std::size_t half = elements.size() / 2;
    return sum_of(elements.first(half), term) + sum_of(elements.subspan(half), term);
  }
  double sum = 0;
  for (const Number& element : elements) sum += term(to_double(element));
  return sum;
}

Number power_norm(std::span<const Number> elements, double p, DType /*lane*/) {
  double leading = p > 0 ? 0 : INFINITY;
  for (const Number& element : elements) {
    const double magnitude = std::abs(to_double(element));
    if (std::isnan(magnitude)) return magnitude;
    leading = p > 0 ? std::max(leading, magnitude) : std::min(leading, magnitude);
  }
  if (leading == 0 || std::isinf(leading)) return leading;
  return leading * std::pow(sum_of(elements, [&](double x) { return std::pow(std::abs(x) / leading, p); }), 1 / p);
}

// Integer sums and products wrap, as they do modulo 2^64.
template <auto Term>
Number sum(std::span<const Number> elements, double /*parameter*/, DType lane) {
  if (is_float(lane)) return sum_of(elements, Term);
  std::uint64_t total = 0;
  for (const Number& element : elements)
    total += std::visit([](auto x) { return static_cast<std::uint64_t>(Term(x)); }, element);
  return convert(total, lane);
}

Number product(std::span<const Number> elements, double /*parameter*/, DType lane) {
  double real = 1;
  std::uint64_t integer = 1;
  for (const Number& element : elements) {
    real *= to_double(element);
    integer *= to_bits(element, DType::uint64);
  }
  return is_float(lane) ? real : convert(integer, lane);
}

template <int Sign>
Number extreme(std::span<const Number> elements, double /*parameter*/, DType lane) {
  Number best = convert(-Sign * double{INFINITY}, lane);
  for (const Number& element : elements) {
    if (std::isnan(to_double(element))) return element;
    if (Sign > 0 ? element > best : element < best) best = element;
  }
  return best;
}

Number log_sum_exp(std::span<const Number> elements, double parameter, DType lane) {
  const double largest = to_double(extreme<1>(elements, parameter, lane));
  if (!std::isfinite(largest)) return largest;
  const double ties = sum_of(elements, [&](double x) { return x == largest ? 1 : 0; });
  return largest +
         std::log1p(ties - 1 + sum_of(elements, [&](double x) { return x == largest ? 0 : std::exp(x - largest); }));
}

// Integers are taken as unsigned, whose overflow is defined.
template <class T>
auto wrapping(T x) {
  return static_cast<std::conditional_t<std::is_floating_point_v<T>, T, std::uint64_t>>(x);
}

const std::map<std::string_view, FoldExpression> folds = {
    {"any_maximum", extreme<1>},
    {"euclidean_norm",
     [](std::span<const Number> elements, double, DType lane) { return power_norm(elements, 2, lane); }},
    {"log_sum_exp", log_sum_exp},
    {"maximum", extreme<1>},
    {"minimum", extreme<-1>},
    {"power_norm", power_norm},
    {"product", product},
    {"sum", sum<[](auto x) { return wrapping(x); }>},
    {"sum_of_magnitudes", sum<[](auto x) { return (x > 0) ? wrapping(x) : 0 - wrapping(x); }>},
    {"sum_of_squares", sum<[](auto x) { return wrapping(x) * wrapping(x); }>},
};

}  // namespace

FoldExpression fold_named(std::string_view name) { return folds.at(name); }

}  // namespace opkiln::reference
