#include "ops/windows.hpp"

namespace opkiln {
namespace {

// Sums of a few such sizes fit the 32-bit coordinates of a shader.
constexpr std::int64_t largest_size = std::int64_t{1} << 29;

enum class AutoPad { none, same_upper, same_lower, valid };

std::int64_t span_of(const Window& window, int axis) { return (window.kernel[axis] - 1) * window.dilations[axis] + 1; }

// All but the input and the output.
PaddedWindow read_attributes(Node& node, std::size_t rank, const std::optional<Shape>& kernel) {
  PaddedWindow window;
  window.kernel = kernel ? *kernel : sizes_of(node, "kernel_shape", rank, 1, 1);
  if (const auto named = node.find<Shape>("kernel_shape"); named && !named->empty()) {
    require(*named == window.kernel, "kernel_shape is {}, but the weights have a kernel of {}", *named, window.kernel);
  } else {
    require(kernel.has_value(), "kernel_shape is empty, but needs {} values", rank);
  }
  require(window.taps() > 0, "the kernel has shape {}, but cannot be empty", window.kernel);
  window.strides = sizes_of(node, "strides", rank, 1, 1);
  window.dilations = sizes_of(node, "dilations", rank, 1, 1);
  const Shape pads = sizes_of(node, "pads", 2 * rank, 0, 0);
  window.pads = leading(pads, static_cast<int>(rank));
  window.end_pads = trailing(pads, static_cast<int>(rank));
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (window.kernel[axis] - 1 > largest_size / window.dilations[axis])
      unsupported("a kernel of {} with dilations {} spans more than the limit of 2^29", window.kernel,
                  window.dilations);
  }
  return window;
}

AutoPad auto_pad_of(Node& node, const PaddedWindow& window) {
  const auto mode = static_cast<AutoPad>(option_of(node, "auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}));
  const Shape pads = joined(window.pads, window.end_pads);
  require(mode == AutoPad::none || std::ranges::max(pads) == 0, "pads is {}, but auto_pad is set too", pads);
  return mode;
}

bool keeps_size(AutoPad mode) { return mode == AutoPad::same_upper || mode == AutoPad::same_lower; }

std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a >= 0 ? a / b : -ceil_div(-a, b); }

}  // namespace

Shape spatial_shape(const Node& node) {
  const Value& x = node.input(0);
  require(x.rank() >= 3, "{} has shape {}, but needs a batch, a channel and a spatial axis", node.input_name(0),
          x.shape);
  return trailing(x.shape, 2);
}

Shape sizes_of(Node& node, std::string_view attribute, std::size_t count, std::int64_t least, std::int64_t fallback) {
  Shape sizes = node.find<Shape>(attribute).value_or(Shape());
  if (sizes.empty()) sizes.resize(count, fallback);
  require(sizes.size() == count, "{} is {}, but needs {} values", attribute, sizes, count);
  require(std::ranges::min(sizes) >= least, "{} is {}, but each value must be at least {}", attribute, sizes, least);
  if (std::ranges::max(sizes) > largest_size)
    unsupported("{} is {}, which is past the limit of 2^29", attribute, sizes);
  return sizes;
}

PaddedWindow window_of(Node& node, const Shape& input, const std::optional<Shape>& kernel) {
  PaddedWindow window = read_attributes(node, input.size(), kernel);
  const AutoPad mode = auto_pad_of(node, window);
  const bool rounds_up = node.flag("ceil_mode") && mode == AutoPad::none;
  window.input = input;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t stride = window.strides[axis];
    const std::int64_t span = span_of(window, axis);
    if (keeps_size(mode)) {
      const std::int64_t size = window.output.emplace_back(ceil_div(input[axis], stride));
      const std::int64_t total = std::max<std::int64_t>((size - 1) * stride + span - input[axis], 0);
      window.pads[axis] = (mode == AutoPad::same_upper ? total : total + 1) / 2;
      window.end_pads[axis] = total - window.pads[axis];
      continue;
    }
    const std::int64_t padded = window.pads[axis] + input[axis] + window.end_pads[axis];
    std::int64_t size = floor_div(padded - span + (rounds_up ? stride - 1 : 0), stride) + 1;
    require(size >= 0 || input[axis] == 0,
            "the kernel spans {} along spatial axis {}, but the padded input has only {}", span, axis, padded);
    // Rounding up adds no window that starts after the input.
    if (rounds_up && (size - 1) * stride >= window.pads[axis] + input[axis]) --size;
    window.output.push_back(std::max<std::int64_t>(size, 0));
  }
  return window;
}

Window window_onto(Node& node, const Shape& output, const std::optional<Shape>& kernel) {
  PaddedWindow window = read_attributes(node, output.size(), kernel);
  const AutoPad mode = auto_pad_of(node, window);
  const Shape extra = sizes_of(node, "output_padding", output.size(), 0, 0);
  const std::size_t named = node.find<Shape>("output_shape").value_or(Shape()).size();
  // Some exporters put the batch and the channels in front.
  const int skipped = named == output.size() + 2 ? 2 : 0;
  const Shape wanted = trailing(sizes_of(node, "output_shape", output.size() + skipped, 0, 0), skipped);
  window.output = output;
  for (int axis = 0; axis < std::ssize(output); ++axis) {
    const std::int64_t stride = window.strides[axis];
    if (output[axis] > max_elements / stride)
      unsupported("shape {} with strides {} is past the limit of 2^48 elements", output, window.strides);
    const std::int64_t full = (output[axis] - 1) * stride + span_of(window, axis) + extra[axis];
    std::int64_t size = full - window.pads[axis] - window.end_pads[axis];
    if (named > 0 || keeps_size(mode)) {
      size = named > 0 ? wanted[axis] : output[axis] * stride;
      const std::int64_t total = std::max<std::int64_t>(full - size, 0);
      window.pads[axis] = (mode == AutoPad::same_upper ? total : total + 1) / 2;
    }
    require(size >= 0 || output[axis] == 0, "pads take {} from spatial axis {}, which has only {}", full - size, axis,
            full);
    window.input.push_back(std::max<std::int64_t>(size, 0));
  }
  return window;
}

Value in_groups(Builder& builder, const Value& x, int axis, std::int64_t groups) {
  Shape shape = x.shape;
  shape[axis] /= groups;
  shape.insert(shape.begin() + axis, groups);
  return builder.reshape(x, shape);
}

Value per_channel(const Node& node, std::size_t index, std::int64_t channels, int rank) {
  return along(shaped_input(node, index, {channels}), 1, rank);
}

Expr biased(const Node& node, const Expr& sums, std::size_t index) {
  if (!node.has_input(index)) return sums;
  return sums + per_channel(node, index, sums.shape()[1], static_cast<int>(sums.shape().size()));
}

std::int64_t groups_of(Node& node, std::size_t filters) {
  const Value& x = node.input(0);
  const Value& w = node.input(filters);
  const std::string& name = node.input_name(filters);
  const std::int64_t groups = node.integer("group");
  require(w.rank() == x.rank(), "{} has shape {}, but needs the rank of {}, which has shape {}", name, w.shape,
          node.input_name(0), x.shape);
  require(groups > 0 && w.shape[0] % groups == 0, "group is {}, but must be a positive divisor of {}'s {} filters",
          groups, name, w.shape[0]);
  require(x.shape[1] % groups == 0 && x.shape[1] / groups == w.shape[1],
          "{} has {} channels per group, but {} has {} channels and group is {}", name, w.shape[1], node.input_name(0),
          x.shape[1], groups);
  return groups;
}

}  // namespace opkiln
