#include "check/tensor_spec.hpp"

#include <cmath>
#include <limits>

#include "check/fill.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"

namespace opkiln::check {
namespace {

using Fill = std::function<void(const Tensor&)>;

DType read_dtype(const Field& field) {
  const std::string name = field.text();
  if (const std::optional<DType> dtype = dtype_named(name)) return *dtype;
  for (const DType dtype : all_dtypes()) {
    if (is_compact(dtype) && name == onnx_name_of(dtype)) return dtype;
  }
  for (const char* family : {"complex", "string"}) {
    if (name.starts_with(family)) field.refuse(fmt::format("{:?} is unsupported", name), Error::Kind::unsupported);
  }
  field.refuse(fmt::format("{:?} is not one of {}", name, fmt::join(all_dtypes(), ", ")));
}

TensorType read_type(const Field& field) {
  const Field shape = field.at("shape");
  TensorType type{read_dtype(field.at("dtype")), shape.integers()};
  in_context(shape.path(), [&] { element_count(type.shape); });
  return type;
}

// Stores the number rounded to nearest even. Returns false if an integer type cannot hold that.
bool store_rounded(const Tensor& tensor, std::int64_t index, Number number) {
  const bool whole = !is_float(tensor.dtype());
  if (const auto* real = std::get_if<double>(&number); real != nullptr && whole) {
    // From 2^53 on, the parser may already have rounded the digits.
    if (!(std::abs(*real) < 0x1p53)) return false;
    number = std::rint(*real);
  }
  store_element(tensor.dtype(), tensor.data(), index, number);
  return !whole || to_double(load_element(tensor.dtype(), tensor.data(), index)) == to_double(number);
}

[[noreturn]] void refuse_range(const Field& field, DType dtype) {
  const Number number = field.number();
  const bool inexact =
      std::holds_alternative<double>(number) && std::isfinite(to_double(number)) && size_of(dtype) == 8;
  field.refuse(fmt::format("{} does not fit {}{}", std::visit([](auto value) { return fmt::to_string(value); }, number),
                           dtype, inexact ? ", or is past 2^53 and not written as plain digits" : ""));
}

Tensor read_scalar(const Field& field, DType dtype) {
  Tensor tensor = Tensor::empty(dtype, {1});
  if (!store_rounded(tensor, 0, field.number())) refuse_range(field, dtype);
  return tensor;
}

Fill repeating(Tensor pattern) {
  return [pattern = std::move(pattern)](const Tensor& tensor) { fill_cycle(tensor, pattern); };
}

Fill read_values(const Field& field, const TensorType& type) {
  Tensor values = read_vector(field, type.dtype);
  const std::int64_t needed = element_count(type.shape);
  if (values.size() != needed) {
    field.refuse(fmt::format("has {} values, but shape {} needs {}", values.size(), type.shape, needed));
  }
  return repeating(std::move(values));
}

double read_finite(const Field& field) {
  const double value = field.real();
  if (!std::isfinite(value)) field.refuse(fmt::format("must be finite, but is {}", value));
  return value;
}

Fill read_linspace(const Field& data, DType dtype) {
  const auto read_end = [&](std::string_view key) {
    read_scalar(data.at(key), dtype);
    return read_finite(data.at(key));
  };
  return
      [start = read_end("start"), end = read_end("end")](const Tensor& tensor) { fill_linspace(tensor, start, end); };
}

Fill read_waves(const Field& data) {
  Waves waves{read_finite(data.at("sinStep"))};
  if (const auto step = data.find("cosStep")) waves.cos_step = read_finite(*step);
  if (const auto scale = data.find("scale")) waves.scale = read_finite(*scale);
  if (const auto offset = data.find("offset")) waves.offset = read_finite(*offset);
  return [waves](const Tensor& tensor) { fill_waves(tensor, waves); };
}

Fill read_data(const Field& data, const TensorType& type, Warnings& warnings) {
  const std::string kind = data.at("kind").text();
  if (kind == "values") {
    data.warn_of_other_keys({"kind", "values"}, warnings);
    return read_values(data.at("values"), type);
  }
  if (kind == "cycle") {
    data.warn_of_other_keys({"kind", "values"}, warnings);
    Tensor pattern = read_vector(data.at("values"), type.dtype);
    if (pattern.size() == 0 && element_count(type.shape) > 0) data.at("values").refuse("a cycle cannot be empty");
    return repeating(std::move(pattern));
  }
  if (kind == "constant") {
    data.warn_of_other_keys({"kind", "value"}, warnings);
    return repeating(read_scalar(data.at("value"), type.dtype));
  }
  if (kind == "negativeInfinity") {
    data.warn_of_other_keys({"kind"}, warnings);
    Tensor value = Tensor::empty(type.dtype, {1});
    if (!store_rounded(value, 0, -std::numeric_limits<double>::infinity())) {
      data.at("kind").refuse(fmt::format("{} has no infinity", type.dtype));
    }
    return repeating(std::move(value));
  }
  if (kind == "linspace") {
    data.warn_of_other_keys({"kind", "start", "end"}, warnings);
    return read_linspace(data, type.dtype);
  }
  if (kind == "fillFloat32") {
    data.warn_of_other_keys({"kind", "sinStep", "cosStep", "scale", "offset"}, warnings);
    return read_waves(data);
  }
  data.at("kind").refuse(
      fmt::format("{:?} is not one of values, cycle, constant, negativeInfinity, linspace, fillFloat32", kind));
}

}  // namespace

Tensor TensorSpec::make(std::uint64_t seed) const {
  Tensor tensor = Tensor::empty(type.dtype, type.shape);
  fill ? fill(tensor) : fill_arbitrary(tensor, seed);
  return tensor;
}

TensorSpec read_tensor_spec(const Field& field, Warnings& warnings) {
  TensorSpec spec{read_type(field)};
  if (const std::optional<Field> data = field.find("data")) {
    spec.fill = read_data(*data, spec.type, warnings);
    spec.exact = data->at("kind").text() != "fillFloat32";
  }
  spec.exact |= element_count(spec.type.shape) == 0;
  return spec;
}

Tensor read_tensor_literal(const Field& field, Warnings& warnings) {
  field.warn_of_other_keys({"dtype", "shape", "values"}, warnings);
  const TensorType type = read_type(field);
  return TensorSpec{type, read_values(field.at("values"), type)}.make();
}

Tensor read_vector(const Field& field, DType dtype) {
  const std::vector<Number> numbers = field.numbers();
  Tensor tensor = Tensor::empty(dtype, {std::ssize(numbers)});
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    if (!store_rounded(tensor, i, numbers[i])) refuse_range(field.list().element(i), dtype);
  }
  return tensor;
}

}  // namespace opkiln::check
