#include "arguments.hpp"

#include <algorithm>
#include <limits>
#include <ranges>

namespace opkiln::python {
namespace {

Py_ssize_t count_of(PyObject* names) { return names != nullptr ? Py_SIZE(names) : 0; }

int positive_integer(std::string_view name, PyObject* value) {
  if (PyIndex_Check(value) == 0) wrong_type("{} must be an integer, not {}", name, class_of(value));
  const std::int64_t integer = PyLong_AsLongLong(value);
  if (integer == -1 && PyErr_Occurred() != nullptr) nb::raise_python_error();
  require(integer > 0 && integer <= std::numeric_limits<int>::max(), "{} is {}, but must be from 1 to 2^31 - 1", name,
          integer);
  return static_cast<int>(integer);
}

template <class T>
auto names_of(const std::vector<T>& items) {
  return std::views::transform(items, &T::name);
}

}  // namespace

const Schema& OperatorFunction::schema(int opset) {
  const auto found = schemas.find(opset);
  return *(found != schemas.end() ? found : schemas.emplace(opset, &schema_of(name, opset)).first)->second;
}

Arguments::Arguments(OperatorFunction& function, PyObject* const* values, std::size_t positional, PyObject* names)
    : keywords_(count_of(names)),
      options_(read_keywords(values + positional, names)),
      schema_(function.schema(options_.opset)),
      inputs_(std::max(positional, schema_.inputs.size())),
      input_count_(std::max(positional, schema_.inputs.size())),
      attributes_(keyword_count_) {
  const auto& formals = schema_.inputs;
  if (positional > formals.size() && (formals.empty() || !formals.back().variadic)) {
    wrong_type("{} inputs were given, but version {} takes {}; attributes go by keyword", positional,
               schema_.since_opset, names_of(formals));
  }
  for (std::size_t i = 0; i < input_count_; ++i) inputs_[i] = i < positional ? values[i] : nullptr;
  for (const Keyword& keyword : std::span(keywords_.data(), keyword_count_)) {
    place_keyword({keyword.name, keyword.length}, keyword.value);
  }
  for (std::size_t i = 0; i < formals.size(); ++i) {
    if (!formals[i].optional && (inputs_[i] == nullptr || inputs_[i] == Py_None)) {
      wrong_type("input {} is missing; version {} takes {}", formals[i].name, schema_.since_opset, names_of(formals));
    }
  }
}

// The options come first, since the opset decides what the other keywords mean.
Options Arguments::read_keywords(PyObject* const* values, PyObject* names) {
  Options options;
  for (Py_ssize_t i = 0; i < count_of(names); ++i) {
    const std::string_view name = text_of(PyTuple_GetItem(names, i));
    PyObject* const value = values[i] != Py_None ? values[i] : nullptr;
    if (name == "out") {
      options.out = value;
    } else if (name == "device") {
      options.device = value;
    } else if (name == "opset") {
      options.opset = value != nullptr ? positive_integer(name, value) : 0;
    } else if (name == "outputs") {
      options.outputs = value != nullptr ? positive_integer(name, value) : 0;
    } else {
      keywords_[keyword_count_++] = {name.data(), name.size(), values[i]};
    }
  }
  return options;
}

void Arguments::place_keyword(std::string_view name, PyObject* value) {
  const auto rule = std::ranges::find(schema_.attributes, name, &Schema::AttributeRule::name);
  if (rule != schema_.attributes.end()) {
    const auto index = static_cast<std::size_t>(rule - schema_.attributes.begin());
    if (value != Py_None) attributes_[attribute_count_++] = {index, value};
    return;
  }
  const auto formal = std::ranges::find(schema_.inputs, name, &Schema::Parameter::name);
  if (formal == schema_.inputs.end()) {
    wrong_type("version {} has no attribute or input {:?}; its attributes are {} and its inputs {}",
               schema_.since_opset, name, names_of(schema_.attributes), names_of(schema_.inputs));
  }
  if (formal->variadic) wrong_type("{} stands for any number of inputs, which go by position", name);
  PyObject*& input = inputs_[formal - schema_.inputs.begin()];
  if (input != nullptr) wrong_type("input {} was given both by position and by keyword", name);
  input = value;
}

}  // namespace opkiln::python
