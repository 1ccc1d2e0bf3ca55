#include "graph/window.hpp"

#include "graph/indexing.hpp"

namespace opkiln {
namespace {

Extent reach_of(const Window& window, int axis) {
  const std::int64_t span =
      (window.output[axis] - 1) * window.strides[axis] + (window.kernel[axis] - 1) * window.dilations[axis];
  return {-window.pads[axis], span - window.pads[axis]};
}

}  // namespace

bool Window::is_pointwise() const {
  for (int axis = 0; axis < rank(); ++axis) {
    if (kernel[axis] != 1 || output[axis] != input[axis] || reach_of(*this, axis) != Extent{0, input[axis] - 1})
      return false;
  }
  return true;
}

Window Window::with_rank(int rank) const {
  Window wider = *this;
  for (Shape* sizes : {&wider.input, &wider.output, &wider.kernel, &wider.strides, &wider.dilations, &wider.pads})
    sizes->insert(sizes->begin(), rank - this->rank(), sizes == &wider.pads ? 0 : 1);
  return wider;
}

Window Window::trimmed() const {
  Window window = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    const std::int64_t before = std::max<std::int64_t>(pads[axis] - (output[axis] - 1) * strides[axis], 0);
    const std::int64_t first = std::min(ceil_div(before, dilations[axis]), kernel[axis] - 1);
    const std::int64_t end = ceil_div(std::max<std::int64_t>(input[axis] + pads[axis], 0), dilations[axis]);
    window.kernel[axis] = std::clamp(end, first + 1, kernel[axis]) - first;
    window.pads[axis] -= first * dilations[axis];
  }
  return window;
}

Value Window::tap_coordinate(int axis) const {
  const Extent reach = reach_of(*this, axis);
  Value place{counting_buffer, index_type(std::max({-reach.low, reach.high + 1, input[axis]})),
              Shape(2 * input.size(), 1), Shape(2 * input.size(), 0), reach.low};
  place.shape[axis] = output[axis];
  place.strides[axis] = strides[axis];
  place.shape[rank() + axis] = kernel[axis];
  place.strides[rank() + axis] = dilations[axis];
  return place;
}

Expr taps_of(const Value& x, const Window& window, const Expr& outside) {
  const int leading = x.rank() - window.rank();
  Shape shape(x.shape.begin(), x.shape.begin() + leading);
  shape.insert(shape.end(), window.output.begin(), window.output.end());
  shape.insert(shape.end(), window.kernel.begin(), window.kernel.end());
  if (x.size() == 0) return outside.to(x.dtype).broadcast_to(shape);
  std::vector<Expr> at = coordinates(shape);
  at.erase(at.begin() + leading, at.end());
  std::optional<Expr> inside;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const Expr place = window.tap_coordinate(axis);
    const Extent reach = reach_of(window, axis);
    if (reach.low >= 0 && reach.high < window.input[axis]) {
      at.push_back(place);
      continue;
    }
    at.push_back(formula_of("clip", {place, 0, window.input[axis] - 1}));
    const Expr unchanged = formula_of("equal", {place, at.back()}).to(lane_of(x.dtype));
    inside = inside ? *inside * unchanged : unchanged;
  }
  const Expr element = element_at(x, at);
  return (inside ? formula_of("where", {*inside, element, outside}).to(x.dtype) : element).broadcast_to(shape);
}

}  // namespace opkiln
