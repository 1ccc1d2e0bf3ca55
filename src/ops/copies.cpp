// Operators that piece a tensor together out of others' elements. They work on the bits, so every value is kept.
#include <algorithm>

#include "ops/indices.hpp"

namespace opkiln {
namespace {

Values concat(Node& node) {
  const Value& first = node.input(0);
  const int axis = checked_axis(node.find<std::int64_t>("axis").value_or(1), first.rank());
  Shape shape = first.shape;
  shape[axis] = 0;
  for (std::size_t i = 0; i < node.input_count(); ++i) {
    Shape others = node.input(i).shape;
    const std::int64_t size = std::ssize(others) == first.rank() ? std::exchange(others[axis], shape[axis]) : 0;
    require(others == shape, "shapes {} and {} differ on more than axis {}", first.shape, node.input(i).shape, axis);
    shape[axis] += size;
  }
  const Value result = node.builder().empty(first.dtype, shape);
  std::int64_t start = 0;
  for (std::size_t i = 0; i < node.input_count(); start += node.input(i++).shape[axis]) {
    node.builder().store(result.sliced(axis, start, node.input(i).shape[axis]), node.input(i));
  }
  return {result};
}

// A tensor with room around it, and what fills that.
struct Padding {
  Value data;  // Already cropped by any negative pads.
  Shape before;
  std::string mode;
  Expr constant;

  // The coordinate in the data that one outside it takes its element from.
  Expr source(const Expr& index, std::int64_t size) const {
    if (mode == "wrap") return formula_of("remainder", {index, size});
    if (mode != "reflect" || size == 1) return formula_of("clip", {index, 0, size - 1});
    const Expr folded = formula_of("remainder", {index, 2 * (size - 1)});
    return formula_of("minimum", {folded, 2 * (size - 1) - folded});
  }

  // The elements at these coordinates of the result, each a view of the counting buffer.
  Expr at(const Values& positions) const {
    std::vector<Expr> indices;
    std::optional<Expr> inside;
    for (int axis = 0; axis < data.rank(); ++axis) {
      Value index = positions[axis];
      index.offset -= before[axis];
      const bool within = index.offset >= 0 && index.offset + index.shape[axis] <= data.shape[axis];
      indices.push_back(within ? Expr(index) : source(index, data.shape[axis]));
      const Expr unchanged = formula_of("equal", {index, indices.back()});
      if (!within) inside = inside ? formula_of("bit_and", {*inside, unchanged}) : unchanged;
    }
    const Expr element = element_at(data, indices);
    return mode == "constant" && inside ? choose(*inside, element, constant) : element;
  }
};

Padding padding_of(Node& node, Shape& shape) {
  Value data = as_bits(node.input(0));
  const Shape pads = node.integers_from(node.version() == 1 ? "paddings" : "pads", 1).value();
  const Axes axes = node.has_input(3) ? checked_axes(node.known_integers(3), data.rank()) : axes_from(0, data.rank());
  require(pads.size() == 2 * axes.size(), "pads {} does not have two numbers for each of {} axes", pads, axes.size());
  const std::string mode = node.text("mode");
  require(mode == "constant" || mode == "reflect" || mode == "edge" || mode == "wrap",
          "mode is {:?}, but must be constant, reflect, edge or wrap", mode);
  Shape before(data.rank());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t size = data.shape[axes[i]];
    const std::int64_t low = std::clamp(pads[i], -max_elements, max_elements);
    const std::int64_t high = std::clamp(pads[axes.size() + i], -max_elements, max_elements);
    shape[axes[i]] = size + low + high;
    require(shape[axes[i]] >= 0, "pads {} take more than there is from shape {}", pads, node.input(0).shape);
    const std::int64_t kept =
        std::max<std::int64_t>(size + std::min<std::int64_t>(low, 0) + std::min<std::int64_t>(high, 0), 0);
    data = data.sliced(axes[i], std::max<std::int64_t>(-low, 0), kept);
    before[axes[i]] = std::max<std::int64_t>(low, 0);
  }
  require(!node.has_input(2) || node.input(2).size() == 1, "constant_value must be one number");
  const Number value = to_bits(node.find<double>("value").value_or(0), node.input(0).dtype);
  return {data, before, mode, node.has_input(2) ? Expr(*as_bits(node.input(2)).reshaped({})) : Expr(value, data.dtype)};
}

Values pad(Node& node) {
  Builder& builder = node.builder();
  Shape shape = node.input(0).shape;
  const Padding padding = padding_of(node, shape);
  const Value result = builder.empty(padding.data.dtype, shape);
  Values positions;
  for (int axis = 0; axis < result.rank(); ++axis) positions.push_back(coordinate(shape, axis));
  if (padding.data.size() == 0) {
    require(padding.mode == "constant" || result.size() == 0, "mode {} cannot pad an empty tensor", padding.mode);
    builder.store(result, padding.constant);
  } else if (!builder.preferences().cheap_primitives) {
    builder.store(result, padding.at(positions));
  } else {
    // Peels off the borders axis by axis, which leaves a plain copy.
    Value rest = result;
    for (int axis = 0; axis < result.rank(); ++axis) {
      const std::int64_t start = padding.before[axis];
      const std::int64_t end = start + padding.data.shape[axis];
      const Value whole = positions[axis];
      for (const auto& [first, count] : {std::pair{std::int64_t{0}, start}, {end, shape[axis] - end}}) {
        positions[axis] = whole.sliced(axis, first, count);
        if (count > 0)
          builder.store(rest.sliced(axis, first, count),
                        padding.mode == "constant" ? padding.constant : padding.at(positions));
      }
      positions[axis] = whole.sliced(axis, start, end - start);
      rest = rest.sliced(axis, start, end - start);
    }
    builder.store(rest, padding.data);
  }
  return {result.reinterpreted(node.input(0).dtype)};
}

Values trilu(Node& node) {
  const Value x = as_bits(node.input(0));
  require(x.rank() >= 2, "input has shape {}, but needs at least 2 axes", x.shape);
  const DType lane = lane_of(x.dtype);
  const bool upper = node.flag("upper");
  const std::int64_t k =
      std::clamp(node.has_input(1) ? node.known_integer(1) : 0, -x.shape[x.rank() - 2], x.shape.back());
  const Expr column = Expr(coordinate(x.shape, x.rank() - 1)).to(lane);
  const Expr edge = Expr(coordinate(x.shape, x.rank() - 2)).to(lane) + (upper ? k : k + 1);
  const Expr y = upper ? formula_of("if_less", {column, edge, 0, x}) : formula_of("if_less", {column, edge, x, 0});
  return {node.builder().map(y.to(x.dtype)).reinterpreted(node.input(0).dtype)};
}

Values one_hot(Node& node) {
  const Value values = as_bits(node.input(2));
  const std::int64_t depth = node.known_integer(1);
  require(depth > 0, "depth is {}, but must be positive", depth);
  require(values.shape == Shape{2}, "values has shape {}, but must have two elements", values.shape);
  const int axis = checked_axis(node.integer("axis"), node.input(0).rank() + 1);
  const Value indices = node.input(0).unsqueezed(axis);
  Shape shape = indices.shape;
  shape[axis] = depth;
  element_count(shape);
  // The specification gives an index out of range no hot element.
  const Expr index = formula_of("clip", {Expr(indices).to(DType::int64), -depth - 1, depth}).to(index_type(depth + 1));
  const Expr hot =
      formula_of("equal", {node.version() >= 11 ? formula_of("if_less", {index, 0, index + depth, index}) : index,
                           coordinate(shape, axis)});
  return {node.builder()
              .map(choose(hot, values.sliced(0, 1, 1), values.sliced(0, 0, 1)))
              .reinterpreted(node.input(2).dtype)};
}

const OperatorFamily family([]() -> OperatorTable {
  return {{"Concat", concat}, {"OneHot", one_hot}, {"Pad", pad}, {"Trilu", trilu}};
});

}  // namespace
}  // namespace opkiln
