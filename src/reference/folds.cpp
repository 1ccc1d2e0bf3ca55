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

}  // namespace

FoldExpression fold_named(std::string_view name) { return folds.at(name); }

}  // namespace opkiln::reference
