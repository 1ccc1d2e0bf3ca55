// Linear quantisation: per tensor, per axis, or in blocks along an axis.
#include "ops/compact.hpp"
#include "ops/table.hpp"

namespace opkiln {
namespace {

// The three inputs as numbers, in shapes that broadcast together.
struct Operands {
  Expr x;
  Expr scale;
  Expr zero_point;
};

// Gives `axis` of x a second axis within each block, or where the last block is short, repeats the parameters.
void align_blocks(Builder& builder, Value& x, Values& parameters, int axis, std::int64_t block) {
  const std::int64_t length = x.shape[axis];
  block = std::min(block, std::max<std::int64_t>(length, 1));
  Shape blocks = x.shape;
  blocks[axis] = (length + block - 1) / block;
  require(parameters[0].shape == blocks, "the scale has shape {}, but blocks of {} along axis {} of {} need {}",
          parameters[0].shape, block, axis, x.shape, blocks);
  Shape padded = blocks;
  padded[axis] *= block;
  blocks.insert(blocks.begin() + axis + 1, block);
  for (Value& parameter : parameters) {
    parameter = parameter.unsqueezed(axis + 1);
    if (padded != x.shape) parameter = builder.reshape(parameter.broadcast_to(blocks), padded).sliced(axis, 0, length);
  }
  if (padded == x.shape) x = builder.reshape(x, blocks);
}

Operands aligned_operands(Node& node) {
  Builder& builder = node.builder();
  const Value& scale = node.input(1);
  Value x = codes_of(builder, node.input(0));
  Values parameters = {codes_of(builder, scale)};
  if (node.has_input(2)) {
    const Value& zero_point = node.input(2);
    require(zero_point.shape == scale.shape || (zero_point.size() == 1 && scale.size() == 1),
            "{} has shape {}, but {} has shape {}", node.input_name(2), zero_point.shape, node.input_name(1),
            scale.shape);
    parameters.push_back(codes_of(builder, zero_point));
  }
  const std::optional<std::int64_t> named_axis = node.find<std::int64_t>("axis");
  const std::int64_t block = node.find<std::int64_t>("block_size").value_or(0);
  require(block >= 0, "block_size is {}, but cannot be negative", block);
  if (scale.size() == 1 && scale.rank() <= 1) {
    for (Value& parameter : parameters) parameter = builder.reshape(parameter, {});
  } else {
    require(named_axis.has_value(), "the scale has shape {}, but version {} takes a scalar", scale.shape,
            node.version());
    const int axis = checked_axis(*named_axis, x.rank());
    if (block > 0) {
      align_blocks(builder, x, parameters, axis, block);
    } else {
      require(scale.shape == Shape{x.shape[axis]}, "the scale has shape {}, but axis {} of {} needs [{}]", scale.shape,
              axis, x.shape, x.shape[axis]);
      Shape along(x.rank() - axis, 1);
      along[0] = x.shape[axis];
      for (Value& parameter : parameters) parameter = builder.reshape(parameter, along);
    }
  }
  return {decoded(x, node.input(0).dtype), decoded(parameters[0], scale.dtype),
          node.has_input(2) ? decoded(parameters[1], node.input(2).dtype) : 0};
}

// The type that an attribute names, where 0 leaves it open.
DType dtype_or(Node& node, std::string_view attribute, DType otherwise) {
  const std::int64_t code = node.find<std::int64_t>(attribute).value_or(0);
  return code == 0 ? otherwise : dtype_from_onnx(code);
}

Values quantize_linear(Node& node) {
  const DType dtype = dtype_or(node, "output_dtype", node.has_input(2) ? node.input(2).dtype : DType::uint8);
  if (node.has_input(2)) {
    require(dtype == node.input(2).dtype, "output_dtype is {}, but y_zero_point is {}", dtype, node.input(2).dtype);
  }
  auto [x, scale, zero_point] = aligned_operands(node);
  const DType precision = dtype_or(node, "precision", node.input(1).dtype);
  if (precision == DType::float64) unsupported("a precision of float64 is unsupported");
  if (precision == DType::float16 || precision == DType::bfloat16) {
    x = (x.to(precision) / scale.to(precision)).to(precision);
    scale = 1;
  }
  // Adding -0 changes nothing, not even the sign of a zero.
  if (!node.has_input(2)) zero_point = -0.0;
  Expr y = formula_of(is_float(dtype) ? "quantize_to_float" : "quantize", {x.to(DType::float32), scale, zero_point});
  if (is_packed(dtype) && !is_float(dtype)) {
    y = formula_of("clip", {y, is_signed_integer(dtype) ? -largest_finite(dtype) - 1 : 0, largest_finite(dtype)});
  }
  return {from_codes(node.builder(), encoded(node, y, dtype), dtype, node.input(0).shape)};
}

Values dequantize_linear(Node& node) {
  const DType scale_type = node.input(1).dtype;
  const DType dtype = dtype_or(node, "output_dtype", is_compact(scale_type) ? DType::float32 : scale_type);
  const auto [x, scale, zero_point] = aligned_operands(node);
  const Expr y = formula_of("dequantize", {x.to(DType::float32), scale, zero_point});
  return {node.builder().reshape(node.builder().map(y.to(dtype)), node.input(0).shape)};
}

Values dynamic_quantize_linear(Node& node) {
  Builder& builder = node.builder();
  const Value& x = node.input(0);
  const auto extreme = [&](const std::string& name) {
    const auto with_zero = [&](const Expr& folded) { return formula_of(name, {folded, 0}); };
    return builder.reshape(builder.reduce({name}, x, axes_from(0, x.rank()), with_zero), {});
  };
  const Expr low = extreme("minimum");
  const Expr range = extreme("maximum") - low;
  // A tensor of zeros would otherwise have a scale of 0, which nothing can be divided by.
  const Value scale = builder.map(formula_of("where", {range, range / 255, 1}));
  const Value zero_point = builder.map(formula_of("quantize", {0 - low, scale, 0}).to(DType::uint8));
  return {builder.map(formula_of("quantize", {x, scale, zero_point}).to(DType::uint8)), scale, zero_point};
}

const OperatorFamily family([]() -> OperatorTable {
  return {
      {"DequantizeLinear", dequantize_linear},
      {"DynamicQuantizeLinear", dynamic_quantize_linear},
      {"QuantizeLinear", quantize_linear},
  };
});

}  // namespace
}  // namespace opkiln
