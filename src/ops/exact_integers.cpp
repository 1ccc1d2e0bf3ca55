#include "ops/exact_integers.hpp"

#include <algorithm>
#include <cmath>

namespace opkiln {
namespace {

__extension__ using Exact = __int128;

// The widest difference between two 64-bit integers of one type.
constexpr Exact span = (Exact{1} << 64) - 1;

Exact lowest(const Value& x) { return is_signed_integer(x.dtype) ? -(Exact{1} << 63) : 0; }
Exact highest(const Value& x) { return lowest(x) + span; }

// A whole real number, brought no further from 0 than matters.
Exact exact(double whole) { return static_cast<Exact>(std::clamp(whole, -0x1p66, 0x1p66)); }

Expr wrapped(const Value& x, Exact number) { return {static_cast<std::uint64_t>(number), x.dtype}; }

Expr if_less(const Value& x, Exact limit, const Expr& yes, const Expr& no) {
  // A limit above the type's range holds for every x. So does "not less than the lowest".
  if (limit > highest(x)) return if_less(x, lowest(x), no, yes);
  return formula_of("if_less", {x, wrapped(x, std::max(limit, lowest(x))), yes, no});
}

Expr add_saturating(const Value& x, Exact offset) {
  offset = std::clamp(offset, -span, span);
  const Expr low = wrapped(x, std::max(lowest(x) - offset, lowest(x)));
  const Expr high = wrapped(x, std::min(highest(x) - offset, highest(x)));
  return formula_of("clip", {x, low, high}) + wrapped(x, offset);
}

}  // namespace

Expr if_below(const Value& x, double limit, const Expr& yes, const Expr& no) {
  return if_less(x, std::isnan(limit) ? lowest(x) : exact(std::ceil(limit)), yes, no);
}

Expr if_above(const Value& x, double limit, const Expr& yes, const Expr& no) {
  return if_less(x, std::isnan(limit) ? highest(x) + 1 : exact(std::floor(limit)) + 1, no, yes);
}

Expr add_real(const Value& x, double real) {
  if (std::isnan(real)) return wrapped(x, 0);
  Expr rounded_down = add_saturating(x, exact(std::floor(real)));
  if (real == std::floor(real)) return rounded_down;
  return if_below(x, -real, add_saturating(x, exact(std::ceil(real))), rounded_down);
}

}  // namespace opkiln
