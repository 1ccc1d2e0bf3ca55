// Operators that make a tensor out of attributes and shapes.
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

const OperatorFamily family([]() -> OperatorTable { return {{"Constant", constant}}; });

}  // namespace
}  // namespace opkiln
