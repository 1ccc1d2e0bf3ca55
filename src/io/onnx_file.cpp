// ONNX's protobuf messages: tensors and models. They share a file because its headers are slow to compile.
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/error.hpp"
#include "core/number.hpp"
#include "core/shape.hpp"
#include "io/file.hpp"
#include "io/model_file.hpp"
#include "io/tensor_file.hpp"

namespace opkiln::io {
namespace {

DType dtype_numbered(int number) {
  for (const DType dtype : all_dtypes()) {
    if (static_cast<int>(dtype) == number) return dtype;
  }
  require(number > 0, "the element type is missing");
  const std::string& name = onnx::TensorProto::DataType_Name(number);
  unsupported("the ONNX element type {} is unsupported", name.empty() ? std::to_string(number) : name);
}

Tensor from_raw_data(const TensorType& type, const std::string& bytes) {
  const std::size_t needed = size_of(type.dtype, element_count(type.shape));
  require(bytes.size() == needed, "{} needs {} bytes, but raw_data has {}", to_string(type), needed, bytes.size());
  Tensor tensor = Tensor::empty(type.dtype, type.shape);
  std::ranges::copy(bytes, static_cast<char*>(tensor.data()));
  normalize_booleans(tensor);
  return tensor;
}

// A field holds each element in a value at least as wide, a 16-bit float as its bits, and a compact
// type a byte at a time.
template <class T>
Tensor from_field(const TensorType& type, std::string_view name, const google::protobuf::RepeatedField<T>& field) {
  const std::int64_t count = element_count(type.shape);
  const auto needed = is_compact(type.dtype) ? static_cast<std::int64_t>(size_of(type.dtype, count)) : count;
  require(field.size() == needed, "{} needs {} values, but {} has {}", to_string(type), needed, name, field.size());
  Tensor tensor = Tensor::empty(type.dtype, type.shape);
  if (sizeof(T) == size_of(type.dtype)) {
    std::ranges::copy(field, static_cast<T*>(tensor.data()));
    return tensor;
  }
  const DType stored = is_compact(type.dtype) ? DType::uint8 : is_float(type.dtype) ? DType::uint16 : type.dtype;
  for (int i = 0; i < field.size(); ++i) {
    const auto value = static_cast<std::int64_t>(field[i]);
    require(to_double(convert(value, stored)) == static_cast<double>(field[i]), "{}[{}] is {}, which is not {}", name,
            i, field[i], type.dtype);
    store_element(stored, tensor.data(), i, value);
  }
  return tensor;
}

Tensor from_proto(const onnx::TensorProto& proto) {
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) unsupported("external tensor data is unsupported");
  if (proto.has_segment()) unsupported("tensor segments are unsupported");
  const TensorType type{dtype_numbered(proto.data_type()), {proto.dims().begin(), proto.dims().end()}};
  const int fields = !proto.raw_data().empty() + !proto.float_data().empty() + !proto.double_data().empty() +
                     !proto.int32_data().empty() + !proto.int64_data().empty() + !proto.uint64_data().empty();
  require(fields <= 1, "the tensor has data in {} fields, but may use only one", fields);
  if (!proto.raw_data().empty()) return from_raw_data(type, proto.raw_data());
  switch (type.dtype) {
    case DType::float32:
      return from_field(type, "float_data", proto.float_data());
    case DType::float64:
      return from_field(type, "double_data", proto.double_data());
    case DType::int64:
      return from_field(type, "int64_data", proto.int64_data());
    case DType::uint32:
    case DType::uint64:
      return from_field(type, "uint64_data", proto.uint64_data());
    default:
      return from_field(type, "int32_data", proto.int32_data());
  }
}

Attribute from_proto(const onnx::AttributeProto& proto) {
  switch (proto.type()) {
    case onnx::AttributeProto::INT:
      return std::int64_t{proto.i()};
    case onnx::AttributeProto::FLOAT:
      return double{proto.f()};
    case onnx::AttributeProto::STRING:
      return proto.s();
    case onnx::AttributeProto::INTS:
      return std::vector<std::int64_t>(proto.ints().begin(), proto.ints().end());
    case onnx::AttributeProto::FLOATS:
      return std::vector<double>(proto.floats().begin(), proto.floats().end());
    case onnx::AttributeProto::STRINGS:
      return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
    case onnx::AttributeProto::TENSOR:
      return from_proto(proto.t());
    default:
      unsupported("the type {} is unsupported", onnx::AttributeProto::AttributeType_Name(proto.type()));
  }
}

void require_tensor(const onnx::ValueInfoProto& value) {
  if (value.type().value_case() != onnx::TypeProto::VALUE_NOT_SET && !value.type().has_tensor_type()) {
    unsupported("{:?} is not a tensor, and only tensors are supported", value.name());
  }
}

NodeModel::GraphInput from_proto(const onnx::ValueInfoProto& value) {
  require_tensor(value);
  const onnx::TypeProto::Tensor& type = value.type().tensor_type();
  const DType dtype =
      in_context(fmt::format("input {:?}", value.name()), [&] { return dtype_numbered(type.elem_type()); });
  Shape shape;
  for (const auto& dimension : type.shape().dim()) {
    if (dimension.has_dim_value()) shape.push_back(dimension.dim_value());
  }
  const bool fixed = type.has_shape() && std::ssize(shape) == type.shape().dim_size();
  return {value.name(), dtype, fixed ? std::optional(shape) : std::nullopt};
}

std::string_view plain_domain(std::string_view domain) { return domain.empty() ? "ai.onnx" : domain; }

Operator operator_of(const onnx::NodeProto& node, const onnx::ModelProto& model) {
  const std::string_view domain = plain_domain(node.domain());
  Operator op{domain == "ai.onnx" ? node.op_type() : fmt::format("{}.{}", domain, node.op_type())};
  for (const onnx::OperatorSetIdProto& import : model.opset_import()) {
    if (plain_domain(import.domain()) != domain) continue;
    require(import.version() >= 1 && import.version() <= std::numeric_limits<int>::max(), "{} is not an opset",
            import.version());
    op.opset = static_cast<int>(import.version());
  }
  require(op.opset != 0, "the model imports no opset of the domain {}", domain);
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    in_context(fmt::format("attribute {:?}", attribute.name()), [&] {
      require(op.attributes.emplace(attribute.name(), from_proto(attribute)).second, "is given more than once");
    });
  }
  return op;
}

std::vector<std::string> without_trailing_gaps(const google::protobuf::RepeatedPtrField<std::string>& field) {
  std::vector<std::string> names(field.begin(), field.end());
  while (!names.empty() && names.back().empty()) names.pop_back();
  return names;
}

NodeModel from_proto(const onnx::ModelProto& proto) {
  const onnx::GraphProto& graph = proto.graph();
  if (graph.node_size() != 1) {
    unsupported("the model has {} nodes, and only models of one node are supported", graph.node_size());
  }
  if (graph.sparse_initializer_size() > 0) unsupported("sparse initializers are unsupported");
  const onnx::NodeProto& node = graph.node(0);
  NodeModel model{operator_of(node, proto), without_trailing_gaps(node.input()), without_trailing_gaps(node.output())};
  model.op.outputs = static_cast<int>(model.outputs.size());

  for (const onnx::TensorProto& tensor : graph.initializer()) {
    model.initializers[tensor.name()] =
        in_context(fmt::format("initializer {:?}", tensor.name()), [&] { return from_proto(tensor); });
  }
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!model.initializers.contains(input.name())) model.graph_inputs.push_back(from_proto(input));
  }
  for (const std::string& name : model.inputs) {
    require(name.empty() || model.initializers.contains(name) ||
                std::ranges::count(model.graph_inputs, name, &NodeModel::GraphInput::name) == 1,
            "the node's input {:?} is neither one graph input nor an initializer", name);
  }
  require(graph.output_size() > 0, "the graph has no outputs");
  for (const onnx::ValueInfoProto& output : graph.output()) {
    require_tensor(output);
    if (output.name().empty() || std::ranges::count(model.outputs, output.name()) == 0) {
      unsupported("the graph's output {:?} does not come from its node", output.name());
    }
    model.graph_outputs.push_back(output.name());
  }
  return model;
}

}  // namespace

Tensor read_tensor_proto(std::istream& stream) {
  onnx::TensorProto proto;
  require(proto.ParseFromIstream(&stream) && proto.has_data_type(), "this is not an ONNX TensorProto");
  return from_proto(proto);
}

void write_tensor_proto(std::ostream& stream, const Tensor& tensor) {
  // Protobuf cannot write a message of 2 GiB. The margin is for the other fields.
  if (tensor.bytes() > std::numeric_limits<int>::max() - 1024) {
    unsupported("{} is past the 2 GiB that a .pb file can hold: use .npy", to_string(tensor.type()));
  }
  onnx::TensorProto proto;
  proto.set_data_type(static_cast<int>(tensor.dtype()));
  for (const std::int64_t dimension : tensor.shape()) proto.add_dims(dimension);
  proto.set_raw_data(std::string_view(static_cast<const char*>(tensor.data()), tensor.bytes()));
  if (!proto.SerializeToOstream(&stream)) stream.setstate(std::ios::failbit);
}

NodeModel load_node_model(const std::filesystem::path& path) {
  return in_context(path.string(), [&] {
    std::ifstream stream = open_file(path);
    onnx::ModelProto proto;
    require(proto.ParseFromIstream(&stream) && proto.has_graph(), "this is not an ONNX model");
    return from_proto(proto);
  });
}

}  // namespace opkiln::io
