#include "check/conventions.hpp"

#include <algorithm>
#include <array>

#include "check/tensor_names.hpp"
#include "check/tensor_spec.hpp"
#include "core/error.hpp"

namespace opkiln::check {
namespace {

struct InputInAttrs {
  std::string_view op_prefix;
  std::string_view name;
  DType dtype;
};

constexpr std::array inputs_in_attrs = {
    InputInAttrs{"Reduce", "axes", DType::int64},
    InputInAttrs{"Pad", "pads", DType::int64},
    InputInAttrs{"Resize", "roi", DType::float32},
    InputInAttrs{"Resize", "scales", DType::float32},
};

struct InputInArgs {
  std::string_view op;
  std::string_view name;
  std::size_t rank;
};

constexpr std::array inputs_in_args = {
    InputInArgs{"TopK", "k", 1},         InputInArgs{"CumSum", "axis", 0},      InputInArgs{"CumProd", "axis", 0},
    InputInArgs{"STFT", "frameStep", 0}, InputInArgs{"STFT", "frameLength", 0},
};

bool has_attribute(const Schema& schema, std::string_view name) {
  return std::ranges::count(schema.attributes, name, &Schema::AttributeRule::name) > 0;
}

// Some opsets have an attribute where later ones have an input, and then the case is plain ONNX.
bool applies(const InputInAttrs& rule, const Schema& schema) {
  return schema.name.starts_with(rule.op_prefix) && formal_position(schema.inputs, rule.name) &&
         !has_attribute(schema, rule.name);
}

// Whether the operator has this input, and the case leaves it out or empty.
bool lacks(const Schema& schema, const Case& test, std::string_view name) {
  const std::optional<std::size_t> position = formal_position(schema.inputs, name);
  return position && (*position >= test.inputs.size() || test.inputs[*position].tensor.size() <= 0);
}

void set_input(const Schema& schema, Case& test, std::string_view name, Tensor tensor) {
  const std::size_t position = *formal_position(schema.inputs, name);
  if (position >= test.inputs.size()) test.inputs.resize(position + 1);
  test.inputs[position] = {schema.inputs[position].name, std::move(tensor)};
}

void read_moved_inputs(const Schema& schema, const Field& field, Case& test) {
  const auto find = [&](std::string_view section, std::string_view name) {
    const std::optional<Field> members = field.find(section);
    std::optional<Field> member = members ? members->find(name) : std::nullopt;
    if (member && !lacks(schema, test, name)) member->refuse("is also given in inputs");
    return member;
  };
  for (const InputInAttrs& rule : inputs_in_attrs) {
    if (!applies(rule, schema)) continue;
    if (const std::optional<Field> list = find("attrs", rule.name)) {
      const Tensor values = read_vector(*list, rule.dtype);
      const bool optional = schema.inputs[*formal_position(schema.inputs, rule.name)].optional;
      if (values.size() > 0 || !optional) set_input(schema, test, rule.name, values);
    }
  }
  for (const InputInArgs& rule : inputs_in_args) {
    if (rule.op != schema.name || !formal_position(schema.inputs, rule.name)) continue;
    if (const std::optional<Field> value = find("args", rule.name)) {
      set_input(schema, test, rule.name, Tensor::of<std::int64_t>({value->integer()}, Shape(rule.rank, 1)));
    }
  }
}

std::int64_t dimension_of(const Case::Output& output, std::int64_t axis) {
  const std::int64_t rank = std::ssize(output.type.shape);
  require(axis >= -rank && axis < rank, "outputs.{}.shape: {} has no axis {}", output.name, output.type.shape, axis);
  return output.type.shape[axis < 0 ? axis + rank : axis];
}

template <class T>
const T* attribute_of(const Case& test, std::string_view name) {
  const auto found = test.op.attributes.find(name);
  return found == test.op.attributes.end() ? nullptr : std::get_if<T>(&found->second);
}

void add_implied_inputs(const Schema& schema, Case& test) {
  const auto imply = [&](std::string_view name, const Shape& values) {
    set_input(schema, test, name, Tensor::of(values, {std::ssize(values)}));
  };
  const Case::Output& output = test.outputs.front();
  Shape values = output.type.shape;

  if (schema.name == "Resize" && lacks(schema, test, "sizes") && lacks(schema, test, "scales")) {
    if (const auto* axes = attribute_of<Shape>(test, "axes"); axes != nullptr && !axes->empty()) {
      values.clear();
      for (const std::int64_t axis : *axes) values.push_back(dimension_of(output, axis));
    }
    imply("sizes", values);
  } else if (schema.name == "AffineGrid" && lacks(schema, test, "size")) {
    // The grid is [N, spatial..., coordinates], and size is [N, C, spatial...], where C has no effect.
    dimension_of(output, 1);
    values.pop_back();
    values.insert(values.begin() + 1, 1);
    imply("size", values);
  } else if (schema.name == "Reshape" && lacks(schema, test, "shape")) {
    if (std::ranges::count(values, 0) > 0 && has_attribute(schema, "allowzero")) {
      test.op.attributes["allowzero"] = std::int64_t{1};
    }
    imply("shape", values);
  } else if (schema.name == "Split" && lacks(schema, test, "split") && !has_attribute(schema, "split")) {
    if (test.op.attributes.contains("num_outputs")) return test.inputs.resize(1);
    const auto* axis = attribute_of<std::int64_t>(test, "axis");
    values.clear();
    for (const Case::Output& part : test.outputs) values.push_back(dimension_of(part, axis != nullptr ? *axis : 0));
    imply("split", values);
  }
}

// Whether a parameter that holds only indices, shapes or counts has been given a 32-bit type that it does not take.
bool stands_for_int64(const std::vector<Schema::Parameter>& parameters, std::size_t position, DType dtype) {
  const std::vector<DType>& allowed = parameters[std::min(position, parameters.size() - 1)].dtypes;
  const auto takes = [&](DType candidate) { return std::ranges::count(allowed, candidate) > 0; };
  const bool only_indices = takes(DType::int64) && allowed.size() == (takes(DType::int32) ? 2 : 1);
  return only_indices && (dtype == DType::int32 || dtype == DType::uint32) && !takes(dtype);
}

Tensor widened(const Tensor& narrow) {
  Tensor wide = Tensor::empty(DType::int64, narrow.shape());
  if (narrow.dtype() == DType::int32) {
    std::ranges::copy(narrow.values<std::int32_t>(), wide.values<std::int64_t>().begin());
  } else {
    std::ranges::copy(narrow.values<std::uint32_t>(), wide.values<std::int64_t>().begin());
  }
  return wide;
}

void widen_indices(const Schema& schema, Case& test) {
  for (std::size_t position = 0; position < test.inputs.size(); ++position) {
    Tensor& tensor = test.inputs[position].tensor;
    if (tensor && stands_for_int64(schema.inputs, position, tensor.dtype())) tensor = widened(tensor);
  }
  for (Case::Output& output : test.outputs) {
    if (!stands_for_int64(schema.outputs, output.position, output.type.dtype)) continue;
    output.type.dtype = DType::int64;
    if (output.expected) output.expected = widened(output.expected);
  }
}

}  // namespace

void require_onnx_meaning(const Schema& schema) {
  for (const std::string_view name : {"If", "Loop", "Scan", "SplitToSequence"}) {
    if (schema.name == name) unsupported("{} in a case file is not the ONNX operator of that name", name);
  }
}

bool is_input_in_attrs(const Schema& schema, std::string_view key) {
  return std::ranges::any_of(inputs_in_attrs,
                             [&](const InputInAttrs& rule) { return rule.name == key && applies(rule, schema); });
}

void apply_conventions(const Schema& schema, const Field& field, Case& test) {
  read_moved_inputs(schema, field, test);
  add_implied_inputs(schema, test);
  widen_indices(schema, test);
}

}  // namespace opkiln::check
