// Grids of points, in coordinates from -1 to 1 with the last axis first, and sampling at them.
#include "ops/sampling.hpp"

namespace opkiln {
namespace {

enum class Mode { nearest, linear, cubic };
enum class Padding { zeros, border, reflection };

struct Sampling {
  Mode mode;
  Padding padding;
  bool align_corners;
};

// The weights of the elements at and after the first tap, for a point that is `t` past the element before it.
std::vector<Expr> weights_at(Mode mode, const Expr& t) {
  if (mode == Mode::nearest) return {Expr(Number(1.0), t.dtype())};
  const Expr s = 1 - t;
  if (mode == Mode::linear) return {s, t};
  constexpr double a = -0.75;
  const auto near = [&](const Expr& d, const Expr& rest) { return rest * (1 + d - (a + 2) * d * d); };
  return {a * t * s * s, near(t, s), near(s, t), a * s * t * t};
}

Tap padded(const Sampling& how, const Expr& index, const Expr& weight, std::int64_t size) {
  if (how.padding == Padding::reflection) {
    const std::int64_t period = how.align_corners ? 2 * size - 2 : 2 * size;
    const Expr phase = formula_of("remainder", {index, period});
    return {formula_of("minimum", {phase, (how.align_corners ? period : period - 1) - phase}), weight};
  }
  if (how.padding == Padding::zeros) return zero_padded({index, weight}, size);
  return {formula_of("clip", {index, 0, size - 1}), weight};
}

std::vector<Tap> taps_at(const Sampling& how, const Expr& normalized, std::int64_t size) {
  const auto length = static_cast<double>(size);
  const Expr exact = how.align_corners ? (normalized + 1) * ((length - 1) / 2) : ((normalized + 1) * length - 1) * 0.5;
  const auto [index, past] = split_point(exact, size, how.mode == Mode::nearest ? "round" : "floor");
  std::vector<Tap> taps;
  for (int step = how.mode == Mode::cubic ? -1 : 0; const Expr& weight : weights_at(how.mode, past)) {
    taps.push_back(padded(how, step == 0 ? index : index + step, weight, size));
    ++step;
  }
  return taps;
}

Expr sample(const Sampling& how, const Value& x, const std::vector<Expr>& at,
            const std::vector<std::vector<Tap>>& taps) {
  const bool pads = how.padding == Padding::zeros;
  if (pads && how.mode != Mode::nearest) return interpolated(x, at, taps);
  Expr sum = 0;
  for_each_corner(x, at, taps, [&](const Expr& weight, const Expr& element) {
    sum = how.mode != Mode::nearest ? sum + weight * element : pads ? choose(weight, element, 0) : element;
  });
  return sum;
}

Values grid_sample(Node& node) {
  const Value& x = node.input(0);
  const Value& grid = node.input(1);
  const std::size_t mode = node.version() < 20 ? option_of(node, "mode", {"nearest", "bilinear", "bicubic"})
                                               : option_of(node, "mode", {"nearest", "linear", "cubic"});
  const Sampling how{static_cast<Mode>(mode),
                     static_cast<Padding>(option_of(node, "padding_mode", {"zeros", "border", "reflection"})),
                     node.flag("align_corners")};
  const int spatial = x.rank() - 2;
  require(spatial >= 1, "X has shape {}, but needs a batch, a channel and a spatial axis", x.shape);
  require(grid.rank() == x.rank() && grid.shape[0] == x.shape[0] && grid.shape.back() == spatial,
          "grid has shape {}, but X of shape {} calls for the same rank and batch, and a last axis of {}", grid.shape,
          x.shape, spatial);
  // Each tap is written out, and they multiply with each axis.
  if (static_cast<int>(mode) * spatial > 6)
    unsupported("this mode is unsupported over {} spatial axes; the limit is {}", spatial, 6 / mode);
  Shape shape(grid.shape.begin(), grid.shape.end() - 1);
  shape.insert(shape.begin() + 1, x.shape[1]);
  if (element_count(shape) == 0) return {node.builder().empty(x.dtype, shape)};

  const DType lane = x.dtype == DType::float64 || grid.dtype == DType::float64 ? DType::float64 : DType::float32;
  Axes order = axes_from(0, spatial + 1);
  order.insert(order.begin() + 1, spatial + 1);
  std::vector<std::vector<Tap>> taps(2);
  for (int axis = 2; axis < x.rank(); ++axis)
    taps.push_back(taps_at(how, Expr(grid.permuted(order).sliced(1, x.rank() - 1 - axis, 1)).to(lane), x.shape[axis]));
  return {node.builder().map(sample(how, x, coordinates(shape), taps).to(x.dtype))};
}

Values affine_grid(Node& node) {
  const Value& theta = node.input(0);
  const Shape size = node.known_integers(1);
  require(size.size() == 4 || size.size() == 5, "size is {}, but must have 4 or 5 values", size);
  const int spatial = static_cast<int>(size.size()) - 2;
  const Shape expected = {size[0], spatial, spatial + 1};
  require(theta.shape == expected, "theta has shape {}, but size {} calls for {}", theta.shape, size, expected);
  Shape shape = size;
  shape.erase(shape.begin() + 1);
  shape.push_back(spatial);
  element_count(shape);
  const auto column = [&](int index) {
    Value entries = theta.sliced(2, index, 1).permuted({0, 2, 1});
    while (entries.rank() < std::ssize(shape)) entries = entries.unsqueezed(1);
    return entries;
  };
  const bool align_corners = node.flag("align_corners");
  Expr result = column(spatial);
  for (int axis = 1; axis <= spatial; ++axis) {
    const std::int64_t last = shape[axis] - 1;
    const Expr from_centre = Expr(coordinate(shape, axis)).to(lane_of(theta.dtype)) * 2 - last;
    result =
        result + column(spatial - axis) * (from_centre / (align_corners ? std::max<std::int64_t>(last, 1) : last + 1));
  }
  return {node.builder().map(result.to(theta.dtype))};
}

const OperatorFamily family([]() -> OperatorTable {
  return {{"AffineGrid", affine_grid}, {"GridSample", grid_sample}};
});

}  // namespace
}  // namespace opkiln
