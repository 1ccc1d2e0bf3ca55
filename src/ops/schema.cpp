// ONNX's schemas, read from libonnx on first use. The one file in this folder that includes it.
#include <onnx/defs/schema.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/fork.hpp"
#include "opkiln/operator.hpp"
#include "ops/private_schemas.hpp"
#include "ops/table.hpp"

namespace opkiln {
namespace {

Schema::Parameter parameter_of(const onnx::OpSchema::FormalParameter& formal) {
  Schema::Parameter parameter{formal.GetName(), formal.GetDescription(), formal.GetTypeStr()};
  for (const DType dtype : all_dtypes()) {
    const std::string type = fmt::format("tensor({})", onnx_name_of(dtype));
    const bool allowed = std::ranges::any_of(formal.GetTypes(), [&](onnx::DataType name) { return *name == type; });
    if (allowed) parameter.dtypes.push_back(dtype);
  }
  parameter.optional = formal.GetOption() == onnx::OpSchema::Optional;
  parameter.variadic = formal.GetOption() == onnx::OpSchema::Variadic;
  return parameter;
}

Schema::AttributeRule rule_of(const onnx::OpSchema::Attribute& attribute) {
  using Type = Schema::AttributeType;
  const onnx::AttributeProto& value = attribute.default_value;
  const auto [type, default_value] = [&]() -> std::pair<Type, Attribute> {
    switch (attribute.type) {
      case onnx::AttributeProto::INT:
        return {Type::integer, value.i()};
      case onnx::AttributeProto::FLOAT:
        return {Type::real, double{value.f()}};
      case onnx::AttributeProto::STRING:
        return {Type::string, std::string(value.s())};
      case onnx::AttributeProto::INTS:
        return {Type::integers, std::vector<std::int64_t>(value.ints().begin(), value.ints().end())};
      case onnx::AttributeProto::FLOATS:
        return {Type::reals, std::vector<double>(value.floats().begin(), value.floats().end())};
      case onnx::AttributeProto::STRINGS:
        return {Type::strings, std::vector<std::string>(value.strings().begin(), value.strings().end())};
      case onnx::AttributeProto::TENSOR:
        return {Type::tensor, {}};
      default:
        return {Type::other, {}};
    }
  }();
  Schema::AttributeRule rule{attribute.name, attribute.description, type, attribute.required};
  if (value.has_type()) rule.default_value = default_value;
  return rule;
}

Schema converted(const onnx::OpSchema& source) {
  Schema schema{source.Name(), source.since_version(), source.doc() != nullptr ? source.doc() : ""};
  for (const auto& formal : source.inputs()) schema.inputs.push_back(parameter_of(formal));
  for (const auto& formal : source.outputs()) schema.outputs.push_back(parameter_of(formal));
  for (const auto& [name, attribute] : source.attributes()) schema.attributes.push_back(rule_of(attribute));
  std::ranges::sort(schema.attributes, {}, &Schema::AttributeRule::name);
  return schema;
}

const onnx::OpSchema* find_schema(std::string_view name, int opset) {
  return onnx::OpSchemaRegistry::Schema(std::string(without_domain(name)), opset);
}

const Schema* find_private_schema(std::string_view name) {
  const auto found = std::ranges::find(private_schemas(), without_domain(name), &Schema::name);
  return found == private_schemas().end() ? nullptr : &*found;
}

}  // namespace

int newest_opset() {
  int newest = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at(onnx::ONNX_DOMAIN).second;
  for (const Schema& schema : private_schemas()) newest = std::max(newest, schema.since_opset);
  return newest;
}

std::vector<int> operator_versions(std::string_view name) {
  if (const Schema* own = find_private_schema(name)) return {own->since_opset};
  std::vector<int> versions;
  for (const auto* schema = find_schema(name, newest_opset()); schema != nullptr;
       schema = find_schema(name, schema->since_version() - 1)) {
    versions.insert(versions.begin(), schema->since_version());
  }
  return versions;
}

const Schema& schema_of(std::string_view name, int opset) {
  require(opset >= 0, "opset {} is negative", opset);
  if (opset > newest_opset())
    unsupported("opset {} is newer than {}, the newest that opkiln knows", opset, newest_opset());
  const Schema* own = find_private_schema(name);
  if (own != nullptr && (opset == 0 || opset >= own->since_opset)) return *own;
  const onnx::OpSchema* source = find_schema(name, opset == 0 ? newest_opset() : opset);
  if (source == nullptr) {
    const std::vector<int> versions = operator_versions(name);
    if (!versions.empty()) invalid("{} is not in opset {}: it first appears in opset {}", name, opset, versions[0]);
    if (without_domain(name).find('.') != std::string_view::npos)
      unsupported("{:?} is outside the ai.onnx domain", name);
    invalid("ONNX has no operator named {:?}", name);
  }
  static auto& mutex = *new ForkSafeMutex;
  static auto& schemas = *new std::map<const onnx::OpSchema*, Schema>;
  const std::lock_guard lock(mutex);
  const auto found = schemas.find(source);
  return found != schemas.end() ? found->second : schemas.emplace(source, converted(*source)).first->second;
}

}  // namespace opkiln
