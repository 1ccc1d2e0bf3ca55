#include "reference/sequences.hpp"

#include <cmath>
#include <numeric>

#include "reference/expressions.hpp"

namespace opkiln::reference {
namespace {

bool is_below(const Number& a, const Number& b) {
  return !std::isnan(to_double(a)) && (std::isnan(to_double(b)) || a < b);
}

}  // namespace

Number combined(std::string_view formula, DType lane, Number a, Number b) {
  const Number arguments[] = {a, b};
  const Number result = expression_named(formula)(arguments, lane);
  return is_float(lane) ? result : convert(result, lane);
}

std::vector<Number> scanned(const Scan& scan, std::vector<Number> elements) {
  const DType lane = scan.elements.tape.dtype();
  for (std::int64_t line = 0, lines = scan.outer() * scan.inner; line < lines; ++line) {
    Number running = convert(scan.formula == "add" ? 0.0 : 1.0, lane);
    for (std::int64_t i = 0; i < scan.length; ++i) {
      Number& element = elements[(line / scan.inner * scan.length + i) * scan.inner + line % scan.inner];
      const Number next = combined(scan.formula, lane, running, element);
      element = scan.exclusive ? running : next;
      running = next;
    }
  }
  return elements;
}

std::vector<std::int64_t> sorted(const Sort& sort, std::vector<Number> elements) {
  // Order is a step function, so it has to see the floats that the kernels see.
  for (Number& element : elements) element = convert(element, sort.elements.tape.dtype());
  std::vector<std::int64_t> output;
  std::vector<std::int64_t> order(sort.length);
  for (std::int64_t row = 0, rows = sort.rows(); row < rows; ++row) {
    const Number* const keys = &elements[row * sort.length];
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](std::int64_t a, std::int64_t b) {
      const bool below = is_below(keys[a], keys[b]);
      return below == is_below(keys[b], keys[a]) ? a < b : below != sort.descending;
    });
    output.insert(output.end(), order.begin(), order.begin() + sort.kept);
  }
  return output;
}

}  // namespace opkiln::reference
