#include "graph/indexing.hpp"

#include <limits>

#include "core/error.hpp"

namespace opkiln {

DType index_type(std::int64_t count) {
  return count <= std::numeric_limits<std::int32_t>::max() ? DType::int32 : DType::int64;
}

Value coordinate(const Shape& shape, int axis) {
  Value value{counting_buffer, index_type(shape[axis]), Shape(shape.size(), 1), Shape(shape.size(), 0)};
  value.shape[axis] = shape[axis];
  value.strides[axis] = 1;
  return value;
}

std::vector<Expr> coordinates(const Shape& shape) {
  std::vector<Expr> all;
  all.reserve(shape.size());
  for (int axis = 0; axis < std::ssize(shape); ++axis) all.emplace_back(coordinate(shape, axis));
  return all;
}

Expr checked_index(const Expr& index, std::int64_t size, std::string what) {
  require(size > 0 || element_count(index.shape()) == 0, "{}: there is nothing to index, as the axis has size 0", what);
  const Expr wide = index.to(index.dtype() == DType::int32 ? index_type(size) : DType::int64);
  return Expr(Expr::Node{.step = {.kind = Step::Kind::check, .dtype = index_type(size), .name = std::move(what)},
                         .shape = index.shape(),
                         .arguments = {wide},
                         .number = size});
}

Expr element_at(const Value& table, const std::vector<Expr>& indices) {
  Shape shape;
  for (const Expr& index : indices) shape = broadcast_shapes(shape, index.shape());
  Value view{table.buffer, table.dtype, shape, Shape(shape.size()), table.offset};
  if (view.size() == 0) return view;
  require(table.size() > 0, "there is nothing to read from a tensor of shape {}", table.shape);
  const Extent extent = extent_of(table.shape, table.strides, 0, table.size() - 1);
  const DType lane = index_type(extent.high - extent.low + 1);

  std::optional<Expr> displacement;
  for (int axis = 0; axis < table.rank(); ++axis) {
    const Expr::Node& index = indices[axis].node();
    const std::int64_t stride = table.strides[axis];
    if (index.step.kind == Step::Kind::load && index.value.buffer == counting_buffer) {
      const Value counter = index.value.broadcast_to(shape);
      view.offset += counter.offset * stride;
      for (std::size_t i = 0; i < shape.size(); ++i) view.strides[i] += counter.strides[i] * stride;
      continue;
    }
    const Expr term = stride == 1 ? indices[axis].to(lane) : indices[axis].to(lane) * stride;
    displacement = displacement ? *displacement + term : term;
  }
  if (!displacement) return view;
  view.bounds = Extent{table.offset + extent.low, table.offset + extent.high};
  return Expr(
      Expr::Node{.step = {Step::Kind::load, table.dtype}, .shape = shape, .arguments = {*displacement}, .value = view});
}

std::string bad_index_message(std::string_view what, std::int64_t index, std::int64_t size) {
  return fmt::format("{} has the value {}, but the axis has size {}", what, index, size);
}

}  // namespace opkiln
