#include "check/case_file.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "check/conventions.hpp"
#include "check/field.hpp"
#include "check/tensor_names.hpp"
#include "check/tensor_spec.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"
#include "io/file.hpp"

namespace opkiln::check {
namespace {

// A few bytes of JSON can ask for any amount of memory.
constexpr std::int64_t max_case_gibibytes = 8;

bool is_operator_name(const std::string& name) {
  if (name.starts_with("ai.onnx.") || name.starts_with("com.microsoft.")) return true;
  if (name.empty() || name[0] < 'A' || name[0] > 'Z') return false;
  try {
    schema_of(name);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// The file's name or the nearest folder's that is an operator's. Empty if there is none.
std::string operator_in_path(const std::filesystem::path& file) {
  std::error_code ignored;
  std::filesystem::path path = std::filesystem::absolute(file, ignored).lexically_normal().replace_extension();
  for (; path.has_relative_path(); path = path.parent_path()) {
    if (is_operator_name(path.filename().string())) return path.filename().string();
  }
  return "";
}

// `op`, overridden by the keys that a file or a case has.
Operator read_operator(const Field& field, Operator op) {
  if (const std::optional<Field> name = field.find("op")) op.name = name->text();
  if (const std::optional<Field> opset = field.find("opset")) {
    const std::int64_t number = opset->integer();
    if (number < 1 || number > std::numeric_limits<int>::max())
      opset->refuse(fmt::format("{} is not an opset", number));
    op.opset = static_cast<int>(number);
  }
  return op;
}

Attribute read_attribute(const Field& field, Schema::AttributeType type, Warnings& warnings) {
  switch (type) {
    case Schema::AttributeType::integer:
      return field.integer();
    case Schema::AttributeType::real:
      return field.real();
    case Schema::AttributeType::string:
      return field.text();
    case Schema::AttributeType::integers:
      return field.integers();
    case Schema::AttributeType::reals:
      return field.reals();
    case Schema::AttributeType::strings:
      return field.texts();
    case Schema::AttributeType::tensor:
      return read_tensor_literal(field, warnings);
    default:
      field.refuse("a case file cannot hold a graph, a type or a sparse tensor", Error::Kind::unsupported);
  }
}

Attributes read_attributes(const Schema& schema, const Field& attrs, Warnings& warnings) {
  Attributes attributes;
  for (const std::string& key : attrs.keys()) {
    if (is_input_in_attrs(schema, key)) continue;
    const Field value = attrs.at(key);
    const Schema::AttributeType type = in_context(value.path(), [&] { return attribute_rule(schema, key).type; });
    attributes[key] = read_attribute(value, type, warnings);
  }
  return attributes;
}

double default_tolerance(DType dtype) {
  switch (dtype) {
    case DType::float64:
      return 1e-12;
    case DType::float32:
      return 1e-5;
    case DType::float16:
      return 1e-3;
    case DType::bfloat16:
      return 8e-3;
    default:
      return 0;
  }
}

// Each key is the output's, or else the case's.
Tolerance read_tolerance(const Field& output, const Field& test, DType dtype) {
  const auto find = [&](std::string_view key) { return output.find(key) ? output.find(key) : test.find(key); };
  const std::optional<Field> absolute = find("tolerance");
  const std::optional<Field> relative = find("relTolerance");
  const std::optional<Field> allow_nan = find("allowNaN");
  const auto read = [&](const std::optional<Field>& field) {
    if (!field) return absolute || relative ? 0 : default_tolerance(dtype);
    const double value = field->real();
    if (!std::isfinite(value) || value < 0)
      field->refuse(fmt::format("must be finite and at least 0, but is {}", value));
    return value;
  };
  return {read(absolute), read(relative), allow_nan && allow_nan->flag()};
}

struct Operand {
  std::string name;
  std::size_t position;
  Field field;
  TensorSpec spec;
};

// In ONNX's order.
std::vector<Operand> read_operands(const Schema& schema, Side side, const Field& members, Warnings& warnings) {
  const std::vector<std::string> names = members.keys();
  const std::vector<std::size_t> positions = positions_of(schema, side, names);
  std::vector<Operand> operands;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Field field = members.at(names[i]);
    if (side == Side::inputs) {
      field.warn_of_other_keys({"dtype", "shape", "data", "constant"}, warnings);
    } else {
      field.warn_of_other_keys({"dtype", "shape", "data", "tolerance", "relTolerance", "allowNaN"}, warnings);
    }
    operands.push_back({names[i], positions[i], field, read_tensor_spec(field, warnings)});
  }
  std::ranges::sort(operands, {}, &Operand::position);
  return operands;
}

void require_runnable(const std::vector<Operand>& inputs, const std::vector<Operand>& outputs) {
  std::int64_t bytes = 0;
  for (const std::vector<Operand>* side : {&inputs, &outputs}) {
    for (const Operand& operand : *side) {
      const TensorType& type = operand.spec.type;
      bytes += static_cast<std::int64_t>(size_of(type.dtype, element_count(type.shape)));
      if (bytes > max_case_gibibytes << 30) {
        unsupported("{}.shape: {} takes the case's tensors past the limit of {} GiB", operand.field.path(),
                    to_string(type), max_case_gibibytes);
      }
    }
  }
  const auto inexact = std::ranges::find_if(inputs, [](const Operand& input) { return !input.spec.exact; });
  const auto pinned = std::ranges::find_if(outputs, [](const Operand& output) { return !!output.spec.fill; });
  if (inexact != inputs.end() && pinned != outputs.end()) {
    unsupported("{}.data cannot be checked, since opkiln's fill of {} may not be the one that it was computed from",
                pinned->field.path(), inexact->field.path());
  }
}

Case read_case(const Field& field, const Operator& defaults, Warnings& warnings) {
  field.warn_of_other_keys(
      {"name", "op", "opset", "attrs", "args", "inputs", "outputs", "skipGpu", "tolerance", "relTolerance", "allowNaN"},
      warnings);
  if (const std::optional<Field> name = field.find("name")) name->text();
  Case test{read_operator(field, defaults)};
  require(!test.op.name.empty(), R"(op: is missing: add "op", pass --op, or name the file like ai.onnx.Sigmoid.json)");
  const Schema& schema = *in_context("op", [&] { return &schema_of(test.op.name, test.op.opset); });
  require_onnx_meaning(schema);
  test.op.name = schema.name;
  if (const std::optional<Field> attrs = field.find("attrs")) {
    test.op.attributes = read_attributes(schema, *attrs, warnings);
  }
  if (const std::optional<Field> skip = field.find("skipGpu")) test.skip_gpu = !skip->is_false();

  std::vector<Operand> inputs;
  if (const std::optional<Field> members = field.find("inputs")) {
    inputs = read_operands(schema, Side::inputs, *members, warnings);
  }
  const std::vector<Operand> outputs = read_operands(schema, Side::outputs, field.at("outputs"), warnings);
  require(!outputs.empty(), "outputs: is empty, so there is nothing to check");
  require_runnable(inputs, outputs);

  for (const auto& [name, position, output, spec] : outputs) {
    const Tolerance tolerance = read_tolerance(output, field, spec.type.dtype);
    test.outputs.push_back({name, position, spec.type, spec.fill ? spec.make() : Tensor(), tolerance});
  }
  test.op.outputs = static_cast<int>(outputs.back().position + 1);
  for (const Operand& input : inputs) {
    test.inputs.resize(input.position);
    const Tensor tensor = input.spec.make(input.position);
    const std::optional<Field> constant = input.field.find("constant");
    test.inputs.push_back({input.name, constant && constant->flag() ? tensor.as_constant() : tensor});
  }
  apply_conventions(schema, field, test);
  return test;
}

// Falls back on the case's place in the file. read_case reports whatever is wrong with the name.
std::string case_name(const Field& field) {
  try {
    return field.at("name").text();
  } catch (const Error&) {
    return field.path();
  }
}

}  // namespace

const Schema::AttributeRule& attribute_rule(const Schema& schema, std::string_view name) {
  std::vector<std::string_view> names;
  for (const Schema::AttributeRule& rule : schema.attributes) {
    if (rule.name == name) return rule;
    names.push_back(rule.name);
  }
  invalid("is not among the attributes of {}-{}, which are [{}]", schema.name, schema.since_opset,
          fmt::join(names, ", "));
}

std::optional<Suite> read_case_file(const std::filesystem::path& path, std::string_view default_op,
                                    Warnings& warnings) {
  return in_context(path.string(), [&]() -> std::optional<Suite> {
    std::ifstream stream = io::open_file(path);
    const Field root = Field::parse(stream);
    if (!root.is_object() || !root.find("cases")) return std::nullopt;
    root.warn_of_other_keys({"op", "opset", "fixtureArrays", "cases"}, warnings);
    const std::string path_op = operator_in_path(path);
    const Operator defaults = read_operator(root, {default_op.empty() ? path_op : std::string(default_op)});

    // Every file of the collection is a test.json, which only its folder tells from the others.
    Suite suite{path.stem() == "test" && !path_op.empty() ? path_op : path.stem().string()};
    const Field cases = root.at("cases");
    for (std::size_t i = 0; i < cases.size(); ++i) {
      const Field field = cases.element(i);
      suite.cases.push_back({case_name(field), [field, defaults](Warnings& found) {
                               return read_case(field.as_root(), defaults, found);
                             }});
    }
    return suite;
  });
}

}  // namespace opkiln::check
