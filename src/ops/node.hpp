#pragma once

#include <set>

#include "core/error.hpp"
#include "graph/builder.hpp"
#include "opkiln/operator.hpp"

namespace opkiln {

// Gives the elements of a value while lowering, and makes the plan depend on them. The name is for errors.
using Evaluator = std::function<Tensor(const Value&, std::string_view name)>;

// One use of an operator, checked against its schema: all that a lowering may look at.
class Node {
 public:
  // Throws unless the inputs' count and types and the attributes' names and types are as the schema says.
  Node(const Operator& op, const Schema& schema, std::vector<std::optional<Value>> inputs, Builder& builder,
       Evaluator evaluate);

  Builder& builder() const { return builder_; }
  const Schema& schema() const { return schema_; }

  // The opset in which this version of the operator appeared.
  int version() const { return schema_.since_opset; }
  // How many outputs the caller wants, or 0 for all that the attributes call for. Extra ones are dropped unrun.
  int wanted_outputs() const { return wanted_outputs_; }

  const Value& input(std::size_t index) const { return *inputs_.at(index); }
  const std::string& input_name(std::size_t index) const;
  // Up to the last one that is given.
  std::size_t input_count() const { return inputs_.size(); }
  bool has_input(std::size_t index) const { return index < inputs_.size() && inputs_[index]; }

  // The elements of an input on the host, for what decides shapes. Each different value needs a plan of its own.
  Tensor known(std::size_t index) const { return evaluate_(input(index), input_name(index)); }
  std::vector<std::int64_t> known_integers(std::size_t index) const;
  std::vector<double> known_reals(std::size_t index) const;
  // Of an input that must have one element.
  Number known_number(std::size_t index) const;
  std::int64_t known_integer(std::size_t index) const {
    return std::get<std::int64_t>(convert(known_number(index), DType::int64));
  }
  // Likewise for a value that has to be computed first, on the device.
  Tensor known(const Value& value) const { return evaluate_(value, "its inputs"); }
  std::int64_t known_integer(const Value& value) const {
    return std::get<std::int64_t>(load_element(value.dtype, known(value).data(), 0));
  }

  // Integers that are an attribute in older versions and an input of the same name in newer ones.
  std::optional<std::vector<std::int64_t>> integers_from(std::string_view attribute, std::size_t input);

  // Whether the caller gave the attribute.
  bool has(std::string_view attribute) const { return attributes_.contains(attribute); }

  // The caller's value, or else the schema's default, or else nothing. T is an alternative of Attribute.
  template <class T>
  std::optional<T> find(std::string_view name) {
    const Attribute* value = read(name);
    return value != nullptr ? std::optional<T>(std::get<T>(*value)) : std::nullopt;
  }
  std::int64_t integer(std::string_view name) { return find<std::int64_t>(name).value(); }
  bool flag(std::string_view name) { return find<std::int64_t>(name).value_or(0) != 0; }
  std::string text(std::string_view name) { return find<std::string>(name).value(); }
  double real(std::string_view name) { return find<double>(name).value(); }

  // Marks an attribute as having no effect on the result.
  void ignore(std::string_view name) { read(name); }

  // Throws if the caller gave an attribute that the lowering never read.
  void check_all_read() const;
  // Throws if an output has a type that this version does not allow.
  void check_outputs(const Values& outputs) const;

 private:
  void check_inputs() const;
  const Attribute* read(std::string_view name);

  const Schema& schema_;
  Builder& builder_;
  Evaluator evaluate_;
  std::vector<std::optional<Value>> inputs_;
  int wanted_outputs_;
  Attributes attributes_;
  std::set<std::string, std::less<>> read_;
};

// An axis from -rank to rank - 1, as one from 0 on.
int checked_axis(std::int64_t axis, int rank);
// The same for several, which must differ. Keeps their order.
Axes checked_axes(const std::vector<std::int64_t>& axes, int rank);

// The element type that an attribute gives as an ONNX TensorProto.DataType.
DType dtype_from_onnx(std::int64_t code);

}  // namespace opkiln
