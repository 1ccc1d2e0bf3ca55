#include "ops/node.hpp"

#include <algorithm>
#include <array>

namespace opkiln {
namespace {

using Type = Schema::AttributeType;

constexpr std::array<std::string_view, 7> type_names = {
    "an integer", "a float", "a string", "a list of integers", "a list of floats", "a list of strings", "a tensor"};

template <class T>
std::vector<std::string_view> names_of(const std::vector<T>& items) {
  std::vector<std::string_view> names;
  names.reserve(items.size());
  for (const T& item : items) names.emplace_back(item.name);
  return names;
}

const Schema::AttributeRule* find_rule(const Schema& schema, std::string_view name) {
  const auto found = std::ranges::find(schema.attributes, name, &Schema::AttributeRule::name);
  return found == schema.attributes.end() ? nullptr : &*found;
}

void check_dtype(const Schema::Parameter& formal, DType dtype, int version) {
  require(std::ranges::count(formal.dtypes, dtype) != 0, "{} is {}, but version {} allows {}", formal.name, dtype,
          version, fmt::join(formal.dtypes, ", "));
}

double rounded(Number number) { return to_double(convert(number, DType::float32)); }

// The value in the type that the rule asks for.
Attribute coerced(const Schema::AttributeRule& rule, Attribute value) {
  if (rule.type == Type::other) unsupported("attribute {} is unsupported", rule.name);
  const auto* integers = std::get_if<std::vector<std::int64_t>>(&value);
  if (rule.type == Type::real && std::holds_alternative<std::int64_t>(value))
    return rounded(std::get<std::int64_t>(value));
  if (rule.type == Type::strings && integers != nullptr && integers->empty()) return std::vector<std::string>();
  if (rule.type == Type::reals && integers != nullptr) value = std::vector<double>(integers->begin(), integers->end());
  require(value.index() == static_cast<std::size_t>(rule.type), "attribute {} must be {}, but is {}", rule.name,
          type_names[static_cast<std::size_t>(rule.type)], type_names[value.index()]);
  if (auto* real = std::get_if<double>(&value)) *real = rounded(*real);
  if (auto* reals = std::get_if<std::vector<double>>(&value)) std::ranges::transform(*reals, reals->begin(), rounded);
  if (auto* tensor = std::get_if<Tensor>(&value))
    require(static_cast<bool>(*tensor), "attribute {} is empty", rule.name);
  return value;
}

}  // namespace

Node::Node(const Operator& op, const Schema& schema, std::vector<std::optional<Value>> inputs, Builder& builder,
           Evaluator evaluate)
    : schema_(schema),
      builder_(builder),
      evaluate_(std::move(evaluate)),
      inputs_(std::move(inputs)),
      wanted_outputs_(op.outputs) {
  while (!inputs_.empty() && !inputs_.back()) inputs_.pop_back();
  check_inputs();
  require(op.outputs >= 0 && (op.outputs <= std::ssize(schema.outputs) || schema.outputs.back().variadic),
          "{} outputs were asked for, but version {} has only {}", op.outputs, version(), names_of(schema.outputs));
  for (const auto& [name, value] : op.attributes) {
    const Schema::AttributeRule* rule = find_rule(schema, name);
    require(rule != nullptr, "version {} has no attribute {:?}; it has {}", version(), name,
            names_of(schema.attributes));
    attributes_[name] = coerced(*rule, value);
  }
  // Opset 1's in-place hint, which never changes a result.
  ignore("consumed_inputs");
  for (const Schema::AttributeRule& rule : schema.attributes) {
    require(!rule.required || has(rule.name) || read_.contains(rule.name), "attribute {} is required", rule.name);
  }
}

const std::string& Node::input_name(std::size_t index) const {
  return schema_.inputs[std::min(index, schema_.inputs.size() - 1)].name;
}

std::vector<std::int64_t> Node::known_integers(std::size_t index) const {
  require(input(index).rank() <= 1, "{} has shape {}, but must be a list", input_name(index), input(index).shape);
  const Tensor tensor = known(index);
  std::vector<std::int64_t> values(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i)
    store_element(DType::int64, values.data(), i, load_element(tensor.dtype(), tensor.data(), i));
  return values;
}

std::vector<double> Node::known_reals(std::size_t index) const {
  const Tensor tensor = known(index);
  std::vector<double> values(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i)
    values[i] = to_double(load_element(tensor.dtype(), tensor.data(), i));
  return values;
}

Number Node::known_number(std::size_t index) const {
  require(input(index).size() == 1, "{} has shape {}, but must be one number", input_name(index), input(index).shape);
  const Tensor tensor = known(index);
  return load_element(tensor.dtype(), tensor.data(), 0);
}

std::optional<std::vector<std::int64_t>> Node::integers_from(std::string_view attribute, std::size_t input) {
  return has_input(input) ? known_integers(input) : find<std::vector<std::int64_t>>(attribute);
}

int checked_axis(std::int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Axes checked_axes(const std::vector<std::int64_t>& axes, int rank) {
  Axes checked;
  for (const std::int64_t axis : axes) {
    require(std::ranges::count(checked, checked_axis(axis, rank)) == 0, "axes {} name an axis twice", axes);
    checked.push_back(checked_axis(axis, rank));
  }
  return checked;
}

DType dtype_from_onnx(std::int64_t code) {
  require(code > 0 && code < 256, "{} is not an ONNX element type", code);
  name_of(static_cast<DType>(code));
  return static_cast<DType>(code);
}

void Node::check_inputs() const {
  const auto& formals = schema_.inputs;
  require(inputs_.size() <= formals.size() || (!formals.empty() && formals.back().variadic),
          "{} inputs were given, but version {} takes {}", inputs_.size(), version(), names_of(formals));
  std::map<std::string_view, std::size_t> first_with_variable;
  for (std::size_t i = 0; i < std::max(inputs_.size(), formals.size()); ++i) {
    const Schema::Parameter& formal = formals[std::min(i, formals.size() - 1)];
    if (i >= inputs_.size() || !inputs_[i]) {
      require(formal.optional, "input {} is missing; version {} takes {}", formal.name, version(), names_of(formals));
      continue;
    }
    const DType dtype = inputs_[i]->dtype;
    check_dtype(formal, dtype, version());
    const std::size_t first = first_with_variable.emplace(formal.type_variable, i).first->second;
    require(input(first).dtype == dtype || formal.type_variable.find('(') != std::string::npos,
            "{} is {} and {} is {}, but they must have the same type", input_name(first), input(first).dtype,
            formal.name, dtype);
  }
}

const Attribute* Node::read(std::string_view name) {
  read_.emplace(name);
  if (const auto given = attributes_.find(name); given != attributes_.end()) return &given->second;
  const Schema::AttributeRule* rule = find_rule(schema_, name);
  return rule != nullptr && rule->default_value ? &*rule->default_value : nullptr;
}

void Node::check_outputs(const Values& outputs) const {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    check_dtype(schema_.outputs[std::min(i, schema_.outputs.size() - 1)], outputs[i].dtype, version());
  }
}

void Node::check_all_read() const {
  for (const auto& [name, value] : attributes_) {
    if (!read_.contains(name)) unsupported("attribute {} is unsupported", name);
  }
}

}  // namespace opkiln
