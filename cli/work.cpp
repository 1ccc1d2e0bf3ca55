#include "work.hpp"

#include <algorithm>
#include <charconv>

#include "check/case_file.hpp"
#include "check/field.hpp"
#include "check/report.hpp"
#include "check/tensor_names.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"
#include "io/file.hpp"
#include "io/model_file.hpp"
#include "opkiln/io.hpp"

namespace opkiln::cli {
namespace {

std::int64_t parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  require(error == std::errc{} && end == text.data() + text.size(), "{:?} is not an integer", text);
  return value;
}

double parse_real(std::string_view text) {
  const std::optional<Number> number = check::parse_number(text);
  require(number.has_value(), "{:?} is not a number", text);
  return to_double(*number);
}

std::string parse_string(std::string_view text) { return std::string(text); }

// "1,2" or "[1, 2]". Any of `separators` may stand between the items.
template <class T>
std::vector<T> parse_list(std::string_view text, T (*parse)(std::string_view), std::string_view separators = ",") {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<T> items;
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    start = std::min(text.find_first_not_of(' ', start), end);
    items.push_back(parse(text.substr(start, end - start)));
    start = end + 1;
  }
  return items;
}

Attribute parse_attribute(std::string_view text, Schema::AttributeType type) {
  switch (type) {
    case Schema::AttributeType::integer:
      return parse_integer(text);
    case Schema::AttributeType::real:
      return parse_real(text);
    case Schema::AttributeType::string:
      return parse_string(text);
    case Schema::AttributeType::integers:
      return parse_list(text, parse_integer);
    case Schema::AttributeType::reals:
      return parse_list(text, parse_real);
    case Schema::AttributeType::strings:
      return parse_list(text, parse_string);
    case Schema::AttributeType::tensor:
      return load_tensor(text);
    default:
      unsupported("the command line cannot give a graph, a type or a sparse tensor");
  }
}

Shape parse_shape(const std::string& text) {
  return in_context("--shape " + text, [&] {
    Shape shape = text == "scalar" ? Shape() : parse_list(text, parse_integer, "x,");
    element_count(shape);
    return shape;
  });
}

DType parse_dtype(const std::string& text) {
  const std::optional<DType> dtype = dtype_named(text);
  require(dtype.has_value(), "--dtype {}: is not one of {}", text, fmt::join(all_dtypes(), ", "));
  return *dtype;
}

Job operator_job(const WorkOptions& options) {
  Job job{operator_from(options.work, options.op)};
  const std::vector<std::string>& dtypes = options.dtypes;
  require(dtypes.size() <= 1 || dtypes.size() == options.shapes.size(),
          "there are {} of --dtype and {} of --shape: give one dtype for all inputs, or one for each", dtypes.size(),
          options.shapes.size());
  const std::vector<Schema::Parameter>& inputs = schema_of(job.op.name, job.op.opset).inputs;
  require(!options.shapes.empty() || inputs.empty(), "{} needs a --shape for each input, such as --shape 32x256",
          job.op.name);
  for (std::size_t i = 0; i < options.shapes.size(); ++i) {
    job.types.emplace_back();
    if (options.shapes[i] == left_out) continue;
    const DType dtype = dtypes.empty() ? DType::float32 : parse_dtype(dtypes[std::min(i, dtypes.size() - 1)]);
    job.types.back() = TensorType{dtype, parse_shape(options.shapes[i])};
  }
  job.values.resize(job.types.size());
  for (const std::string& name : options.constants) {
    const std::optional<std::size_t> position = check::formal_position(inputs, name);
    require(position && *position < job.types.size() && job.types[*position],
            "--constant {}: {} is given no input of that name", name, job.op.name);
    job.constants.insert(*position);
  }
  return job;
}

// The shapes, if any are given, replace those of the graph's inputs.
Job model_job(const WorkOptions& options) {
  io::NodeModel model = io::load_node_model(options.work);
  const std::vector<std::string>& shapes = options.shapes;
  require(shapes.empty() || shapes.size() == model.graph_inputs.size(), "{} has {} inputs, but there are {} of --shape",
          options.work, model.graph_inputs.size(), shapes.size());
  std::map<std::string, TensorType> types;
  for (const auto& [name, tensor] : model.initializers) types[name] = tensor.type();
  for (std::size_t i = 0; i < model.graph_inputs.size(); ++i) {
    const io::NodeModel::GraphInput& input = model.graph_inputs[i];
    require(!shapes.empty() || input.shape, "{}: the input {:?} has no fixed shape: give a --shape for each input",
            options.work, input.name);
    types[input.name] = {input.dtype, shapes.empty() ? *input.shape : parse_shape(shapes[i])};
  }
  Job job{model.op};
  for (const std::string& name : model.inputs) {
    job.types.push_back(name.empty() ? std::nullopt : std::optional(types[name]));
    if (job.values.emplace_back(model.initializers[name])) job.constants.insert(job.values.size() - 1);
  }
  return job;
}

void print_warnings(const check::Warnings& warnings, const std::string& context) {
  for (const std::string& warning : warnings) {
    fmt::print(stderr, "warning: {}: {}\n", check::printable(context), check::printable(warning));
  }
}

std::vector<Work> case_work(const WorkOptions& options) {
  require(options.shapes.empty(), "--shape does not apply to a case file");
  check::Warnings warnings;
  const std::optional<check::Suite> suite = check::read_case_file(options.work, options.default_op, warnings);
  print_warnings(warnings, options.work);
  require(suite && !suite->cases.empty(), R"({}: has no "cases")", options.work);
  std::vector<Work> work;
  for (const check::Suite::Entry& entry : suite->cases) {
    if (entry.name.find(options.filter) == std::string::npos) continue;
    const auto load = [entry, context = fmt::format("{}: case {:?}", options.work, entry.name)] {
      check::Warnings found;
      const check::Case test = in_context(context, [&] { return entry.load(found); });
      print_warnings(found, context);
      Job job{test.op, {}, test.input_tensors()};
      for (const Tensor& value : job.values) job.types.push_back(value ? std::optional(value.type()) : std::nullopt);
      return job;
    };
    work.push_back({entry.name, load});
  }
  require(!work.empty(), "{}: no case has {:?} in its name", options.work, options.filter);
  return work;
}

}  // namespace

Operator operator_from(const std::string& name, const OperatorOptions& options) {
  const Schema& schema = schema_of(name, options.opset);
  Operator op{schema.name, {}, options.opset};
  for (const std::string& text : options.attributes) {
    in_context("--attr " + text, [&] {
      const std::size_t equals = text.find('=');
      require(equals != std::string::npos, "must be NAME=VALUE");
      const Schema::AttributeRule& rule = check::attribute_rule(schema, text.substr(0, equals));
      const bool is_new = op.attributes.emplace(rule.name, parse_attribute(text.substr(equals + 1), rule.type)).second;
      require(is_new, "{} is given more than once", rule.name);
    });
  }
  return op;
}

std::vector<Work> read_work(const WorkOptions& options) {
  const std::string extension = io::extension_of(options.work);
  const bool is_file = extension == ".json" || extension == ".onnx";
  require(is_file || options.work.find('/') == std::string::npos,
          "{}: is not an operator, a .json case file or an .onnx model", options.work);
  require(!is_file || (options.dtypes.empty() && options.op.attributes.empty() && options.op.opset == 0 &&
                       options.constants.empty()),
          "--constant, --dtype, --attr and --opset apply to an operator, but {} is a file", options.work);
  if (extension == ".json") return case_work(options);
  require(options.filter.empty() && options.default_op.empty(), "--filter and --op apply only to a case file");
  return {{options.work, [job = is_file ? model_job(options) : operator_job(options)] { return job; }}};
}

}  // namespace opkiln::cli
