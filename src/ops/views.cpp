// Operators that show the same elements in another shape or order.
#include <algorithm>

#include "ops/table.hpp"

namespace opkiln {
namespace {

Values identity(Node& node) { return {node.input(0)}; }

Values reshape(Node& node) {
  const Value& data = node.input(0);
  const Shape given = node.integers_from("shape", 1).value_or(Shape());
  const bool allow_zero = node.flag("allowzero");
  require(std::ranges::count(given, -1) <= 1, "shape {} has more than one -1", given);
  Shape shape = given;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (given[axis] == -1) shape[axis] = 1;
    if (given[axis] != 0 || allow_zero) continue;
    require(axis < data.rank(), "shape {} copies axis {}, but data has shape {}", given, axis, data.shape);
    shape[axis] = data.shape[axis];
  }
  if (const auto inferred = std::ranges::find(given, -1); inferred != given.end()) {
    const std::int64_t rest = element_count(shape);
    require(rest > 0 && data.size() % rest == 0, "shape {} cannot hold the elements of shape {}", given, data.shape);
    shape[inferred - given.begin()] = data.size() / rest;
  }
  return {node.builder().reshape(data, shape)};
}

Values flatten(Node& node) {
  const Value& x = node.input(0);
  const std::int64_t given = node.integer("axis");
  const int axis = given == x.rank() ? x.rank() : checked_axis(given, x.rank());
  const std::span shape(x.shape);
  return {node.builder().reshape(x, {element_count(shape.first(axis)), element_count(shape.subspan(axis))})};
}

Values squeeze(Node& node) {
  const Value& data = node.input(0);
  const auto given = node.integers_from("axes", 1);
  const Axes axes = checked_axes(given.value_or(Shape()), data.rank());
  Shape shape;
  for (int axis = 0; axis < data.rank(); ++axis) {
    const bool named = std::ranges::count(axes, axis) > 0;
    require(!named || data.shape[axis] == 1, "axis {} of shape {} does not have size 1", axis, data.shape);
    if (given ? !named : data.shape[axis] != 1) shape.push_back(data.shape[axis]);
  }
  return {node.builder().reshape(data, shape)};
}

Values unsqueeze(Node& node) {
  Value data = node.input(0);
  const Shape given = node.integers_from("axes", 1).value();
  element_count(Shape(data.rank() + given.size(), 1));
  Axes axes = checked_axes(given, data.rank() + static_cast<int>(given.size()));
  std::ranges::sort(axes);
  for (const int axis : axes) data = data.unsqueezed(axis);
  return {data};
}

Values transpose(Node& node) {
  const Value& data = node.input(0);
  Axes order = axes_from(0, data.rank());
  std::ranges::reverse(order);
  if (const auto given = node.find<Shape>("perm")) order = checked_axes(*given, data.rank());
  require(std::ssize(order) == data.rank(), "perm {} does not name every axis of shape {}", order, data.shape);
  return {data.permuted(order)};
}

Values expand(Node& node) {
  const Shape shape = node.known_integers(1);
  element_count(shape);
  return {node.input(0).broadcast_to(broadcast_shapes(node.input(0).shape, shape))};
}

Values slice(Node& node) {
  Value data = node.input(0);
  const Shape starts = node.integers_from("starts", 1).value();
  const Shape ends = node.integers_from("ends", 2).value();
  const Axes leading = axes_from(0, static_cast<int>(starts.size()));
  const Axes axes =
      checked_axes(node.integers_from("axes", 3).value_or(Shape(leading.begin(), leading.end())), data.rank());
  const Shape steps = node.has_input(4) ? node.known_integers(4) : Shape(starts.size(), 1);
  require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
          "starts {}, ends {}, axes {} and steps {} differ in length", starts, ends, axes, steps);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    require(steps[i] != 0, "steps {} has a 0", steps);
    const std::int64_t size = data.shape[axes[i]];
    if (size == 0) continue;
    const std::int64_t step = std::clamp(steps[i], -size, size);
    const std::int64_t highest = step > 0 ? size : size - 1;
    const std::int64_t start = std::clamp<std::int64_t>(starts[i] + (starts[i] < 0 ? size : 0), 0, highest);
    const std::int64_t end = std::clamp<std::int64_t>(ends[i] + (ends[i] < 0 ? size : 0), step > 0 ? 0 : -1, highest);
    data = data.sliced(axes[i], start,
                       ceil_div(std::max<std::int64_t>(step > 0 ? end - start : start - end, 0), std::abs(step)), step);
  }
  return {data};
}

// The sizes of `count` parts that are equal, but for a smaller last one from version 18 on.
Shape even_parts(Node& node, std::int64_t size, std::int64_t count) {
  require(count > 0 && count <= 65536, "the number of outputs is {}: give split, or from 1 to 65536 outputs", count);
  require(node.version() >= 18 || size % count == 0, "an axis of size {} does not split into {} equal parts", size,
          count);
  Shape parts(count, ceil_div(size, count));
  for (std::int64_t& part : parts) size -= (part = std::min(part, size));
  return parts;
}

Values split(Node& node) {
  const Value& x = node.input(0);
  const int axis = checked_axis(node.find<std::int64_t>("axis").value_or(0), x.rank());
  const auto given = node.integers_from("split", 1);
  const auto count = node.find<std::int64_t>("num_outputs");
  require(!given || !count, "split and num_outputs are both given");
  const Shape sizes = given ? *given : even_parts(node, x.shape[axis], count.value_or(node.wanted_outputs()));
  Values parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > x.shape[axis] - start) break;
    parts.push_back(x.sliced(axis, std::exchange(start, start + size), size));
  }
  require(parts.size() == sizes.size() && start == x.shape[axis] && !parts.empty(),
          "split {} does not add up to {}, the size of axis {}", sizes, x.shape[axis], axis);
  return parts;
}

Values tile(Node& node) {
  Value x = node.input(0);
  if (node.version() < 6) unsupported("version 1 is unsupported: use opset 6 or later");
  const Shape repeats = node.known_integers(1);
  require(std::ssize(repeats) == x.rank(), "repeats {} does not have a number for each axis of shape {}", repeats,
          x.shape);
  Shape shape = x.shape;
  for (int axis = x.rank(); axis-- > 0;) {
    shape[axis] = element_count(Shape{repeats[axis], shape[axis]});
    if (repeats[axis] == 1) continue;
    if (x.shape[axis] != 1) x = x.unsqueezed(axis);
    x.shape[axis] = repeats[axis];
    x.strides[axis] = 0;
  }
  return {node.builder().reshape(x, shape)};
}

// The batch, channels, height, width and block size.
std::array<std::int64_t, 5> image_and_block(Node& node) {
  const Shape& shape = node.input(0).shape;
  const std::int64_t block = node.integer("blocksize");
  require(shape.size() == 4, "input has shape {}, but needs 4 axes", shape);
  require(block > 0 && block < (1 << 15), "blocksize is {}, but must be from 1 to 32767", block);
  return {shape[0], shape[1], shape[2], shape[3], block};
}

Values depth_to_space(Node& node) {
  const auto [n, c, h, w, b] = image_and_block(node);
  const std::string mode = node.find<std::string>("mode").value_or("DCR");
  require(mode == "DCR" || mode == "CRD", "mode is {:?}, but must be DCR or CRD", mode);
  require(c % (b * b) == 0, "{} channels are not a multiple of blocksize {} squared", c, b);
  Builder& builder = node.builder();
  const Value blocks = mode == "DCR"
                           ? builder.reshape(node.input(0), {n, b, b, c / (b * b), h, w}).permuted({0, 3, 4, 1, 5, 2})
                           : builder.reshape(node.input(0), {n, c / (b * b), b, b, h, w}).permuted({0, 1, 4, 2, 5, 3});
  return {builder.reshape(blocks, {n, c / (b * b), h * b, w * b})};
}

Values space_to_depth(Node& node) {
  const auto [n, c, h, w, b] = image_and_block(node);
  require(h % b == 0 && w % b == 0, "a {} by {} image is not made of whole blocks of {}", h, w, b);
  const Value blocks = node.builder().reshape(node.input(0), {n, c, h / b, b, w / b, b}).permuted({0, 3, 5, 1, 2, 4});
  return {node.builder().reshape(blocks, {n, element_count(Shape{c, b, b}), h / b, w / b})};
}

const OperatorFamily family([]() -> OperatorTable {
  return {
      {"DepthToSpace", depth_to_space},
      {"Expand", expand},
      {"Flatten", flatten},
      {"Identity", identity},
      {"Reshape", reshape},
      {"Slice", slice},
      {"SpaceToDepth", space_to_depth},
      {"Split", split},
      {"Squeeze", squeeze},
      {"Tile", tile},
      {"Transpose", transpose},
      {"Unsqueeze", unsqueeze},
  };
});

}  // namespace
}  // namespace opkiln
