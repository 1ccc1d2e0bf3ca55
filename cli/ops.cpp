#include <algorithm>

#include "check/json_output.hpp"
#include "commands.hpp"
#include "core/error.hpp"

namespace opkiln::cli {
namespace {

using check::Json;

// By Schema::AttributeType, in ONNX's words.
constexpr std::array attribute_type_names = {"int", "float", "string", "ints", "floats", "strings", "tensor", "other"};

const char* type_name(const Schema::AttributeRule& rule) {
  return attribute_type_names[static_cast<std::size_t>(rule.type)];
}

// ONNX stores float32, whose shortest digits as a float64 would be 9.999999747378752e-06 for 1e-05.
std::string default_text(const Attribute& value) {
  const auto* real = std::get_if<double>(&value);
  return real != nullptr ? fmt::to_string(static_cast<float>(*real)) : check::json_of(value).dump();
}

Json json_of(const std::vector<Schema::Parameter>& parameters) {
  Json list = Json::array();
  for (const Schema::Parameter& parameter : parameters) {
    Json dtypes = Json::array();
    for (const DType dtype : parameter.dtypes) dtypes.push_back(name_of(dtype));
    list.push_back({{"name", parameter.name},
                    {"dtypes", dtypes},
                    {"optional", parameter.optional},
                    {"variadic", parameter.variadic}});
  }
  return list;
}

Json json_of(const Schema& schema) {
  Json attributes = Json::array();
  for (const Schema::AttributeRule& rule : schema.attributes) {
    attributes.push_back({{"name", rule.name},
                          {"type", type_name(rule)},
                          {"required", rule.required},
                          {"default", rule.default_value ? check::json_of(*rule.default_value) : Json()}});
  }
  return {{"name", schema.name},
          {"opsets", operator_versions(schema.name)},
          {"version", schema.since_opset},
          {"inputs", json_of(schema.inputs)},
          {"outputs", json_of(schema.outputs)},
          {"attributes", attributes}};
}

std::string marked_name(const Schema::Parameter& parameter) {
  return parameter.name + (parameter.variadic ? "..." : parameter.optional ? "?" : "");
}

// "X, scale, B -> Y"
std::string signature_of(const Schema& schema) {
  const auto names = [](const std::vector<Schema::Parameter>& parameters) {
    std::vector<std::string> marked(parameters.size());
    std::ranges::transform(parameters, marked.begin(), marked_name);
    return fmt::to_string(fmt::join(marked, ", "));
  };
  return fmt::format("{}{}-> {}", names(schema.inputs), schema.inputs.empty() ? "" : " ", names(schema.outputs));
}

void print_details(const Schema& schema) {
  fmt::print("{}-{}: {}\nVersions: {}\n", schema.name, schema.since_opset, signature_of(schema),
             fmt::join(operator_versions(schema.name), ", "));
  const auto print_parameters = [](std::string_view title, const std::vector<Schema::Parameter>& parameters) {
    if (!parameters.empty()) fmt::print("{}:\n", title);
    for (const Schema::Parameter& parameter : parameters) {
      fmt::print("  {:<16} {}\n", marked_name(parameter), fmt::join(parameter.dtypes, ", "));
    }
  };
  print_parameters("Inputs", schema.inputs);
  print_parameters("Outputs", schema.outputs);
  if (!schema.attributes.empty()) fmt::print("Attributes:\n");
  for (const Schema::AttributeRule& rule : schema.attributes) {
    const std::string fallback = rule.default_value ? " = " + default_text(*rule.default_value) : "";
    fmt::print("  {:<16} {}{}\n", rule.name, type_name(rule), rule.required ? ", required" : fallback);
  }
}

}  // namespace

ExitCode ops_command(const CommonOptions& common, const OpsOptions& options) {
  const std::vector<std::string> names = operator_names();
  if (!options.name.empty()) {
    const Schema& schema = schema_of(options.name, options.opset);
    if (!std::ranges::binary_search(names, schema.name)) unsupported("{} is unsupported", schema.name);
    common.json ? fmt::print("{}", check::text_of(json_of(schema))) : print_details(schema);
    return success;
  }
  Json list = Json::array();
  std::size_t width = 0;
  for (const std::string& name : names) width = std::max(width, name.size());
  for (const std::string& name : names) {
    const Schema& schema = schema_of(name);
    if (common.json) {
      list.push_back(json_of(schema));
    } else {
      fmt::print("{:<{}}  {}  (opsets {})\n", name, width, signature_of(schema),
                 fmt::join(operator_versions(name), ", "));
    }
  }
  if (common.json) fmt::print("{}", check::text_of(list));
  return success;
}

}  // namespace opkiln::cli
