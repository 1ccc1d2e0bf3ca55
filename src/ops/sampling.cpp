#include "ops/sampling.hpp"

namespace opkiln {

Tap split_point(const Expr& point, std::int64_t size, const std::string& rounding) {
  const double far = std::max(0x1p30, 2 * static_cast<double>(size));
  const Expr near = formula_of("clip", {point, -far, far});
  const Expr base = formula_of(rounding, {near});
  return {base.to(index_type(4 * size)), near - base};
}

Tap zero_padded(const Tap& tap, std::int64_t size) {
  const Expr nearest = formula_of("clip", {tap.index, 0, size - 1});
  return {nearest, tap.weight * formula_of("equal", {nearest, tap.index})};
}

std::vector<Tap> linear_taps(const Expr& point, std::int64_t size) {
  const auto [index, past] = split_point(point, size);
  return {zero_padded({index, 1 - past}, size), zero_padded({index + 1, past}, size)};
}

void for_each_corner(const Value& x, std::vector<Expr> at, const std::vector<std::vector<Tap>>& taps,
                     const std::function<void(const Expr&, const Expr&)>& visit) {
  const std::function<void(std::size_t, const std::optional<Expr>&)> from = [&](std::size_t axis,
                                                                                const std::optional<Expr>& weight) {
    if (axis == taps.size()) return visit(*weight, element_at(x, at));
    if (taps[axis].empty()) return from(axis + 1, weight);
    for (const Tap& tap : taps[axis]) {
      at[axis] = tap.index;
      from(axis + 1, weight ? *weight * tap.weight : tap.weight);
    }
  };
  from(0, std::nullopt);
}

Expr interpolated(const Value& x, const std::vector<Expr>& at, const std::vector<std::vector<Tap>>& taps) {
  Expr sum = 0;
  for_each_corner(x, at, taps, [&](const Expr& weight, const Expr& element) {
    sum = formula_of("add_weighted", {sum, weight, element});
  });
  return sum;
}

}  // namespace opkiln
