#include "ops/indices.hpp"

namespace opkiln {

Expr choose(const Expr& condition, const Expr& yes, const Expr& no) {
  return formula_of("where", {condition.to(lane_of(yes.dtype())), yes, no}).to(yes.dtype());
}

Value as_bits(const Value& value) {
  const std::size_t size = size_of(value.dtype);
  return value.reinterpreted(size == 1   ? DType::int8
                             : size == 2 ? DType::int16
                             : size == 4 ? DType::int32
                                         : DType::int64);
}

Value table_of(Builder& builder, std::span<const double> numbers, DType dtype) {
  const Tensor tensor = Tensor::empty(dtype, {std::ssize(numbers)});
  for (std::int64_t i = 0; i < tensor.size(); ++i) store_element(dtype, tensor.data(), i, numbers[i]);
  return builder.constant(tensor);
}

Value along(Value line, int axis, int rank) {
  for (int i = axis + 1; i < rank; ++i) line = line.unsqueezed(line.rank());
  return line;
}

Expr take(const Value& data, int axis, const Value& indices) {
  Shape shape = data.shape;
  shape[axis] = indices.size();
  std::vector<Expr> at = coordinates(shape);
  at[axis] = along(indices, axis, data.rank());
  return element_at(data, at);
}

Value positions_of_flags(Builder& builder, const Expr& flags, std::int64_t count) {
  Value positions = builder.empty(flags.dtype(), {count});
  const Value earlier = builder.scan("add", flags, 0, true);
  builder.scatter(positions, choose(flags, earlier, -1), coordinate(flags.shape(), 0), 1);
  return positions;
}

std::vector<Expr> index_tuples(Node& node, const Value& indices, const Shape& data, int first_axis, int extra_axes) {
  std::vector<Expr> components;
  for (std::int64_t i = 0; i < indices.shape.back(); ++i) {
    Value component = indices.sliced(indices.rank() - 1, i, 1);
    component.shape.resize(indices.rank() - 1 + extra_axes, 1);
    component.strides.resize(component.shape.size(), 0);
    components.push_back(checked_index(component, data[first_axis + i], node.schema().name + ": indices"));
  }
  return components;
}

std::vector<Expr> element_indices(Node& node, const Value& indices, const Shape& data, int axis) {
  bool fits = indices.shape.size() == data.size();
  for (int i = 0; fits && i < indices.rank(); ++i) fits = i == axis || indices.shape[i] <= data[i];
  require(fits, "indices has shape {}, but needs the rank of data's shape {} and may exceed it only along axis {}",
          indices.shape, data, axis);
  std::vector<Expr> at = coordinates(indices.shape);
  at[axis] = checked_index(indices, data[axis], node.schema().name + ": indices");
  return at;
}

std::size_t option_of(Node& node, std::string_view attribute, std::initializer_list<std::string_view> choices) {
  const std::string value = node.find<std::string>(attribute).value_or(std::string(*choices.begin()));
  const auto* const found = std::ranges::find(choices, value);
  require(found != choices.end(), "{} is {:?}, but must be one of {}", attribute, value,
          fmt::join(std::span(choices), ", "));
  return found - choices.begin();
}

}  // namespace opkiln
