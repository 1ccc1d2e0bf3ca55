#include "webgpu/shaders/product_space.hpp"

#include "core/error.hpp"

namespace opkiln::webgpu {

// Over [batch..., rows, outputs..., channels, taps...], where a plain product has one axis of outputs and none of taps.
// Axes of the batch along which one side stays the same become further lines of the other.
Space space_of(const Product& product) {
  const Shape outputs = product.window ? product.window->output : Shape{product.columns};
  const Shape taps = product.window ? product.window->kernel : Shape{};
  const auto batch_rank = std::ssize(product.batch);
  const Shape none(outputs.size());
  const Shape no_depth(1 + taps.size());
  const Shape depth = joined({{product.depth / element_count(taps)}, taps});
  const auto restrided = [&](Operand operand, const Shape& rest) {
    operand.strides = joined({Shape(operand.strides.begin(), operand.strides.begin() + batch_rank), rest});
    return operand;
  };
  const auto dense_times = [](const Shape& shape, std::int64_t factor) {
    Shape strides = dense_strides(shape);
    for (std::int64_t& stride : strides) stride *= factor;
    return strides;
  };
  const Operand& a = product.a.operand;
  const Operand& b = product.b.operand;
  Operand positions{product.sums.buffer, product.sums.dtype, 0, {}};
  positions.strides = joined({dense_strides(joined({product.batch, {product.rows}, outputs})), no_depth});
  Space::Operands operands = {
      {"sums", positions},
      {"step", counter(joined({Shape(batch_rank + 1), none, dense_strides(depth)}))},
      {"a", restrided(a, joined({{a.strides[batch_rank]}, none, dense_times(depth, a.strides.back())}))}};
  if (product.a.zero)
    operands.emplace_back("a_zero",
                          restrided(*product.a.zero, joined({{product.a.zero->strides.back()}, none, no_depth})));
  if (product.b.zero) {
    const Shape along = dense_times(outputs, product.b.zero->strides.back());
    operands.emplace_back("b_zero", restrided(*product.b.zero, joined({{0}, along, no_depth})));
  }

  const Shape shape = joined({product.batch, {product.rows}, outputs, depth});
  const Shape along_columns = product.window ? none : Shape{b.strides.back()};
  Operand right = restrided(b, joined({{0}, along_columns, {b.strides[batch_rank]}, Shape(taps.size())}));
  if (product.window) {
    const WindowAxes axes{*product.window, shape.size(), product.batch.size() + 1, shape.size() - taps.size()};
    right = axes.taps_of(right, shape);
    for (int axis = 0; axis < product.window->rank(); ++axis) {
      const Operand place = axes.coordinate(axis);
      const auto [low, high] = reach_of(shape, place);
      if (low < 0 || high > place.bounds->high) operands.emplace_back(fmt::format("b_guard{}", axis), place);
    }
  }
  operands.emplace_back("b", right);

  std::vector<int> groups;
  for (int axis = 0; axis < batch_rank; ++axis) {
    const auto stays = [&](const Factor& factor) {
      return factor.operand.strides[axis] == 0 && (!factor.zero || factor.zero->strides[axis] == 0);
    };
    groups.push_back(stays(product.a) ? column_group : stays(product.b) ? row_group : batch_group);
  }
  groups.push_back(row_group);
  groups.insert(groups.end(), outputs.size(), column_group);
  groups.insert(groups.end(), depth.size(), depth_group);
  return {shape, groups, depth_group + 1, operands};
}

}  // namespace opkiln::webgpu
