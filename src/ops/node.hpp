#pragma once

#include <set>

#include "core/error.hpp"
#include "graph/builder.hpp"
#include "opkiln/operator.hpp"

namespace opkiln {

// One use of an operator, checked against its schema: all that a lowering may look at.
class Node {
 public:
  // Throws unless the inputs' count and types and the attributes' names and types are as the schema says.
  Node(const Operator& op, const Schema& schema, std::vector<std::optional<Value>> inputs, Builder& builder);

  Builder& builder() const { return builder_; }
  const Schema& schema() const { return schema_; }

  // The opset in which this version of the operator appeared.
  int version() const { return schema_.since_opset; }
  // How many outputs the caller wants, or 0 for all that the attributes call for. Extra ones are dropped unrun.
  int wanted_outputs() const { return wanted_outputs_; }

  const Value& input(std::size_t index) const { return *inputs_.at(index); }
  const std::string& input_name(std::size_t index) const;

  // Whether the caller gave the attribute.
  bool has(std::string_view attribute) const { return attributes_.contains(attribute); }

  // The caller's value, or else the schema's default, or else nothing. T is an alternative of Attribute.
  template <class T>
  std::optional<T> find(std::string_view name) {
    const Attribute* value = read(name);
    return value != nullptr ? std::optional<T>(std::get<T>(*value)) : std::nullopt;
  }
  std::int64_t integer(std::string_view name) { return find<std::int64_t>(name).value(); }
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
  std::vector<std::optional<Value>> inputs_;
  int wanted_outputs_;
  Attributes attributes_;
  std::set<std::string, std::less<>> read_;
};

}  // namespace opkiln
