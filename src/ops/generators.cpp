// Operators that make a tensor out of attributes and shapes.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/indexing.hpp"
#include "ops/table.hpp"

namespace opkiln {
namespace {

template <class T>
Tensor tensor_of(const std::vector<T>& elements, DType dtype, Shape shape) {
  Tensor tensor = Tensor::empty(dtype, std::move(shape));
  for (std::int64_t i = 0; i < tensor.size(); ++i) store_element(dtype, tensor.data(), i, elements[i]);
  return tensor;
}

template <class T>
void append_numbers(std::vector<Tensor>& values, Node& node, const std::string& name, DType dtype) {
  if (const auto one = node.find<T>(name)) values.push_back(tensor_of<T>({*one}, dtype, {}));
  if (const auto list = node.find<std::vector<T>>(name + "s"))
    values.push_back(tensor_of(*list, dtype, {std::ssize(*list)}));
}

Values constant(Node& node) {
  if (node.has("value_string") || node.has("value_strings")) unsupported("string tensors are unsupported");
  std::vector<Tensor> values;
  if (const auto tensor = node.find<Tensor>("value")) values.push_back(*tensor);
  append_numbers<double>(values, node, "value_float", DType::float32);
  append_numbers<std::int64_t>(values, node, "value_int", DType::int64);
  require(values.size() == 1, "exactly one value attribute must be given, but {} were", values.size());
  return {node.builder().constant(values[0])};
}

Values constant_of_shape(Node& node) {
  const Tensor value = node.find<Tensor>("value").value_or(Tensor::of<float>({0}, {}));
  require(value.size() == 1, "value has shape {}, but must be one number", value.shape());
  const Shape shape = node.known_integers(0);
  element_count(shape);
  return {node.builder().constant(value).reshaped({})->broadcast_to(shape)};
}

Values shape_of(Node& node) {
  const Shape& shape = node.input(0).shape;
  const std::int64_t rank = std::ssize(shape);
  const auto bound = [&](std::string_view name, std::int64_t otherwise) {
    const std::int64_t given = node.find<std::int64_t>(name).value_or(otherwise);
    return std::clamp<std::int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const std::int64_t start = bound("start", 0);
  const Shape part(shape.begin() + start, shape.begin() + std::max(bound("end", rank), start));
  return {node.builder().constant(Tensor::of(part, {std::ssize(part)}))};
}

Values size(Node& node) { return {node.builder().constant(Tensor::of<std::int64_t>({node.input(0).size()}, {}))}; }

Values eye_like(Node& node) {
  const Value& x = node.input(0);
  require(x.rank() == 2, "input has shape {}, but needs 2 axes", x.shape);
  const DType dtype = dtype_from_onnx(node.find<std::int64_t>("dtype").value_or(static_cast<std::int64_t>(x.dtype)));
  const std::int64_t k = std::clamp(node.integer("k"), -x.shape[0], x.shape[1]);
  return {
      node.builder().map(formula_of("equal", {coordinate(x.shape, 1), Expr(coordinate(x.shape, 0)) + k}).to(dtype))};
}

// The number of steps from start up to, but not including, limit.
double steps_between(Number start, Number limit, Number delta) {
  if (std::holds_alternative<double>(start)) return std::ceil((to_double(limit) - to_double(start)) / to_double(delta));
  const bool rising = to_double(delta) > 0;
  if (rising ? limit <= start : limit >= start) return 0;
  const auto bits = [&](Number number) { return (rising ? 1 : ~std::uint64_t{0}) * to_bits(number, DType::uint64); };
  const std::uint64_t steps = (bits(limit) - bits(start) - 1) / bits(delta) + 1;
  return static_cast<double>(steps);
}

Values range(Node& node) {
  node.ignore("stash_type");
  const DType dtype = node.input(0).dtype;
  const Number start = node.known_number(0);
  const Number delta = node.known_number(2);
  require(to_double(delta) != 0, "delta is 0");
  const double steps = steps_between(start, node.known_number(1), delta);
  require(!std::isnan(steps), "start, limit and delta must be numbers");
  const Shape shape = {std::get<std::int64_t>(convert(std::max(steps, 0.0), DType::int64))};
  const DType lane = lane_of(dtype);
  return {node.builder().map((Expr(coordinate(shape, 0)).to(lane) * Expr(delta, lane) + Expr(start, lane)).to(dtype))};
}

// a0 - a1 cos(t) + a2 cos(2t), worked out in float64 since the terms cancel at the ends.
Lowering window(double a0, double a1, double a2) {
  return [=](Node& node) -> Values {
    const std::int64_t size = node.known_integer(0);
    const auto period = static_cast<double>(node.flag("periodic") ? size : size - 1);
    const Tensor values = Tensor::empty(dtype_from_onnx(node.integer("output_datatype")), {size});
    for (std::int64_t i = 0; i < size; ++i) {
      const double t = 2 * std::numbers::pi * static_cast<double>(i) / period;
      store_element(values.dtype(), values.data(), i, a0 - a1 * std::cos(t) + a2 * std::cos(2 * t));
    }
    return {node.builder().constant(values)};
  };
}

const OperatorFamily family([]() -> OperatorTable {
  return {
      {"BlackmanWindow", window(0.42, 0.5, 0.08)},
      {"Constant", constant},
      {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like},
      {"HammingWindow", window(25.0 / 46, 21.0 / 46, 0)},
      {"HannWindow", window(0.5, 0.5, 0)},
      {"Range", range},
      {"Shape", shape_of},
      {"Size", size},
  };
});

}  // namespace
}  // namespace opkiln
