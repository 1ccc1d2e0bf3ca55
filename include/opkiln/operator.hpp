#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "opkiln/tensor.hpp"

namespace opkiln {

// An ONNX attribute value. Floats are rounded to float32, as ONNX stores them, and integers serve where floats are due.
using Attribute = std::variant<std::int64_t, double, std::string, std::vector<std::int64_t>, std::vector<double>,
                               std::vector<std::string>, Tensor>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

// An ONNX operator with its attributes: {"Shrink", {{"lambd", 1.5}}}.
struct Operator {
  std::string name;  // With or without "ai.onnx.".
  Attributes attributes = {};
  int opset = 0;    // 0 is the newest.
  int outputs = 0;  // How many leading outputs to compute. 0 is all that the attributes call for.
};

// One version of an operator, as the ONNX schema defines it.
struct Schema {
  struct Parameter {
    std::string name;
    std::string doc;
    std::string type_variable;  // Parameters with the same one have the same element type.
    std::vector<DType> dtypes;  // Those that ONNX allows and opkiln has.
    bool optional = false;
    bool variadic = false;
  };

  // The first seven are the alternatives of Attribute, in order.
  enum class AttributeType { integer, real, string, integers, reals, strings, tensor, other };

  struct AttributeRule {
    std::string name;
    std::string doc;
    AttributeType type = AttributeType::other;
    bool required = false;
    std::optional<Attribute> default_value;
  };

  std::string name;
  int since_opset = 0;
  std::string doc;
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  std::vector<AttributeRule> attributes;  // Sorted by name.
};

// The operators that opkiln runs, sorted.
std::vector<std::string> operator_names();

// The opsets in which ONNX gave an operator a new version, oldest first.
std::vector<int> operator_versions(std::string_view name);

int newest_opset();

// The schema of any ONNX operator, whether or not opkiln runs it. Throws Error if that opset has no such operator:
// Kind::unsupported for another domain or an opset newer than newest_opset(), and otherwise Kind::invalid.
const Schema& schema_of(std::string_view name, int opset = 0);

}  // namespace opkiln
