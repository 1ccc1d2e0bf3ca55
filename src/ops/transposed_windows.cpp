// Operators that run a window backwards: each element of the input spreads over its taps in the result.
#include <numeric>

#include "ops/short_folds.hpp"
#include "ops/windows.hpp"

namespace opkiln {
namespace {

// Along one axis, tap t of input i lands on i * stride + t * dilation - pad. Taps that are `period` apart land on the
// same places, from inputs that are `spacing` apart, and are called a phase. So phase t, from 0 up to the period, is a
// plain convolution with a stride of 1, whose output m lands on m * stride + t * dilation - pad.
struct Axis {
  Axis(const Window& window, int axis)
      : inputs(window.output[axis]),
        places(window.input[axis]),
        kernel(window.kernel[axis]),
        stride(window.strides[axis]),
        dilation(window.dilations[axis]),
        pad(window.pads[axis]),
        period(stride / std::gcd(stride, dilation)),
        spacing(dilation / std::gcd(stride, dilation)) {}

  std::int64_t taps_in(std::int64_t phase) const { return ceil_div(kernel - phase, period); }
  std::int64_t place_of(std::int64_t output, std::int64_t phase) const {
    return output * stride + phase * dilation - pad;
  }
  // The phase's outputs that land within the result.
  Extent outputs_of(std::int64_t phase) const {
    const std::int64_t first = place_of(0, phase);
    return {
        ceil_div(std::max<std::int64_t>(-first, 0), stride),
        std::min(ceil_div(std::max<std::int64_t>(places - first, 0), stride), inputs + (taps_in(phase) - 1) * spacing) -
            1};
  }

  std::int64_t inputs, places, kernel, stride, dilation, pad, period, spacing;
};

// Neighbouring phases, and the outputs that they have.
struct Phases {
  Extent phases;
  Extent outputs;
};

std::int64_t length_of(Extent extent) { return extent.high - extent.low + 1; }

// Phases with as many taps each, which become the filters of one convolution. Those of a part have the same outputs.
struct Stack : Phases {
  std::vector<Phases> parts;
};

// At most two.
std::vector<Stack> stacks_of(const Axis& axis) {
  std::vector<Stack> stacks;
  for (std::int64_t phase = 0; phase < std::min(axis.kernel, axis.period); ++phase) {
    const Phases one{{phase, phase}, axis.outputs_of(phase)};
    if (length_of(one.outputs) <= 0) continue;
    if (stacks.empty() || axis.taps_in(stacks.back().phases.low) != axis.taps_in(phase)) stacks.push_back({one, {}});
    Stack& stack = stacks.back();
    const bool extends =
        !stack.parts.empty() && stack.phases.high + 1 == phase && stack.parts.back().outputs == one.outputs;
    (extends ? stack.parts.back() : stack.parts.emplace_back(one)).phases.high = stack.phases.high = phase;
    stack.outputs = {std::min(stack.outputs.low, one.outputs.low), std::max(stack.outputs.high, one.outputs.high)};
  }
  return stacks;
}

// Calls body with each way to choose one item from each list.
template <class T, class Body>
void for_each_choice(const std::vector<std::vector<T>>& lists, const Body& body) {
  Shape sizes;
  for (const std::vector<T>& list : lists) sizes.push_back(std::ssize(list));
  const Shape strides = dense_strides(sizes);
  for (std::int64_t number = 0; number < element_count(sizes); ++number) {
    std::vector<T> chosen;
    chosen.reserve(lists.size());
    for (std::size_t i = 0; i < lists.size(); ++i) chosen.push_back(lists[i][number / strides[i] % sizes[i]]);
    body(chosen);
  }
}

// Convolves x, [batch, groups, channels, input...], with a stack along each axis of w, [groups, channels, filters,
// kernel...]. Gives [batch, groups * filters, phases..., outputs...].
Value convolve_stacks(Builder& builder, const Value& x, const Value& w, const std::vector<Axis>& axes,
                      const std::vector<Stack>& stacks) {
  Window window{.input = trailing(x.shape, 3), .strides = Shape(axes.size(), 1)};
  Shape phases;
  Shape tap_strides;
  Value filters{w.buffer, w.dtype, {w.shape[0], w.shape[2]}, {w.strides[0], w.strides[2]}, w.offset};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t taps = window.kernel.emplace_back(axes[i].taps_in(stacks[i].phases.low));
    window.output.push_back(length_of(stacks[i].outputs));
    window.dilations.push_back(axes[i].spacing);
    window.pads.push_back((taps - 1) * axes[i].spacing - stacks[i].outputs.low);
    filters.shape.push_back(phases.emplace_back(length_of(stacks[i].phases)));
    filters.strides.push_back(w.strides[3 + i]);
    // The taps run backwards.
    filters.offset += (stacks[i].phases.low + (taps - 1) * axes[i].period) * w.strides[3 + i];
    tap_strides.push_back(taps > 1 ? -axes[i].period * w.strides[3 + i] : 0);
  }
  filters.shape = joined(joined(filters.shape, {w.shape[1]}), window.kernel);
  filters.strides = joined(joined(filters.strides, {w.strides[1]}), tap_strides);
  const Shape stacked = joined({w.shape[0], w.shape[2] * element_count(phases), w.shape[1]}, window.kernel);
  return builder.reshape(builder.convolve(x, builder.reshape(filters, stacked), window),
                         joined(joined({x.shape[0], w.shape[0] * w.shape[2]}, phases), window.output));
}

// 1 at the places of the result that some phase lands on, or nothing if that is all of them.
std::optional<Expr> places_reached(Builder& builder, const std::vector<Axis>& axes, DType lane) {
  std::optional<Expr> reached;
  for (int i = 0; i < std::ssize(axes); ++i) {
    const Axis& axis = axes[i];
    std::vector<double> flags(axis.places);
    for (std::int64_t phase = 0; phase < std::min(axis.kernel, axis.period); ++phase) {
      const Extent outputs = axis.outputs_of(phase);
      for (std::int64_t output = outputs.low; output <= outputs.high; ++output) flags[axis.place_of(output, phase)] = 1;
    }
    if (std::ranges::min(flags) == 1) continue;
    const Expr line = along(table_of(builder, flags, lane), i, static_cast<int>(axes.size()));
    reached = reached ? *reached * line : line;
  }
  return reached;
}

Values conv_transpose(Node& node) {
  Builder& builder = node.builder();
  const Shape input = spatial_shape(node);
  const Value& x = node.input(0);
  const Value& w = node.input(1);
  require(w.rank() == x.rank() && w.shape[0] == x.shape[1],
          "W has shape {}, but needs the rank of X, which has shape {}, and its channels first", w.shape, x.shape);
  const std::int64_t groups = node.integer("group");
  require(groups > 0 && x.shape[1] % groups == 0, "group is {}, but must be a positive divisor of X's {} channels",
          groups, x.shape[1]);
  const Window window = window_onto(node, input, trailing(w.shape, 2));
  const Shape shape = joined({x.shape[0], element_count({{groups, w.shape[1]}})}, window.input);
  const DType lane = lane_of(x.dtype);
  const Expr zeros = Expr(Number(0.0), lane).broadcast_to(shape);
  if (element_count(shape) == 0 || x.size() == 0) return {computed(builder, biased(node, zeros, 2), x.dtype)};

  const int rank = window.rank();
  std::vector<Axis> axes;
  std::vector<std::vector<Stack>> all_stacks(rank);
  for (int axis = 0; axis < rank; ++axis) all_stacks[axis] = stacks_of(axes.emplace_back(window, axis));
  const Value y = builder.empty(x.dtype, shape);
  for_each_choice(all_stacks, [&](const std::vector<Stack>& stacks) {
    const Value sums =
        convolve_stacks(builder, in_groups(builder, x, 1, groups), in_groups(builder, w, 0, groups), axes, stacks);
    std::vector<std::vector<Phases>> all_parts(rank);
    std::ranges::transform(stacks, all_parts.begin(), &Stack::parts);
    for_each_choice(all_parts, [&](const std::vector<Phases>& parts) {
      Value from = sums;
      Value to{y.buffer, y.dtype, {}, joined(y.strides, trailing(y.strides, 2))};
      for (int i = 0; i < rank; ++i) {
        const auto [phases, outputs] = parts[i];
        from = from.sliced(2 + i, phases.low - stacks[i].phases.low, length_of(phases))
                   .sliced(2 + rank + i, outputs.low - stacks[i].outputs.low, length_of(outputs));
        to.offset += axes[i].place_of(outputs.low, phases.low) * y.strides[2 + i];
        to.strides[2 + i] *= length_of(phases) > 1 ? axes[i].dilation : 0;
        to.strides[2 + rank + i] *= length_of(outputs) > 1 ? axes[i].stride : 0;
      }
      to.shape = from.shape;
      builder.store(to, biased(node, from, 2));
    });
  });
  const std::optional<Expr> reached = places_reached(builder, axes, lane);
  if (!reached) return {y};
  const bool has_phases = std::ranges::none_of(all_stacks, &std::vector<Stack>::empty);
  return {builder.map(has_phases ? choose(*reached, y, biased(node, zeros, 2)) : biased(node, zeros, 2).to(x.dtype))};
}

// For each place along an axis, the offsets of the elements that land on it, as [most of them, places]. The rest are
// `none`.
Value sources_of(Builder& builder, const Axis& axis, std::int64_t tap_stride, std::int64_t input_stride,
                 std::int64_t none, DType dtype) {
  std::vector<double> offsets(axis.places, static_cast<double>(none));
  std::vector<std::int64_t> counts(axis.places);
  for (std::int64_t tap = 0; tap < axis.kernel; ++tap) {
    for (std::int64_t input = 0; input < axis.inputs; ++input) {
      const std::int64_t place = axis.place_of(input, tap);
      if (place < 0 || place >= axis.places) continue;
      const std::int64_t slot = counts[place]++ * axis.places + place;
      if (slot >= std::ssize(offsets)) offsets.resize(offsets.size() + axis.places, static_cast<double>(none));
      offsets[slot] = static_cast<double>(tap * tap_stride + input * input_stride);
    }
  }
  return builder.reshape(table_of(builder, offsets, dtype), {std::ssize(offsets) / axis.places, axis.places});
}

Values col2im(Node& node) {
  Builder& builder = node.builder();
  const Value& x = node.input(0);
  const Shape image = node.known_integers(1);
  const Shape block = node.known_integers(2);
  require(!image.empty() && block.size() == image.size(),
          "image_shape is {} and block_shape is {}, but they need one value for each spatial axis", image, block);
  element_count(image);
  const Window window = window_of(node, image, block);
  const std::int64_t blocks = element_count(window.output);
  require(x.rank() == 3 && x.shape[1] % window.taps() == 0 && x.shape[2] == blocks,
          "input has shape {}, but needs a batch, a multiple of a block's {} elements, and {} blocks", x.shape,
          window.taps(), blocks);
  const Shape shape = joined({x.shape[0], x.shape[1] / window.taps()}, image);
  if (element_count(shape) == 0 || x.size() == 0) return {builder.map(Expr(Number(0.0), x.dtype).broadcast_to(shape))};

  // Over [sources..., batch, channels, image...]. One missing source makes the sum of the offsets negative.
  const int rank = window.rank();
  const std::int64_t plane = window.taps() * blocks;
  const Value columns = builder.reshape(x, {shape[0], shape[1], plane});
  Values offsets;
  for (int axis = 0; axis < rank; ++axis) {
    const Value table = sources_of(builder, {window, axis}, dense_strides(block)[axis] * blocks,
                                   dense_strides(window.output)[axis], -plane, index_type(plane * rank));
    Shape spread(2 * rank + 2, 1);
    spread[axis] = table.shape[0];
    spread[rank + 2 + axis] = image[axis];
    offsets.push_back(builder.reshape(table, spread));
  }
  Expr offset = offsets[0];
  for (int axis = 1; axis < rank; ++axis) offset = offset + offsets[axis];
  const Expr element =
      element_at(columns, {coordinate(shape, 0), coordinate(shape, 1), formula_of("maximum", {offset, 0})});
  const Expr sums =
      fold_terms(builder, "sum", choose(formula_of("less", {-1, offset}), element.to(lane_of(x.dtype)), 0), 0, rank);
  return {computed(builder, sums, x.dtype)};
}

Values max_unpool(Node& node) {
  Builder& builder = node.builder();
  const Value& x = node.input(0);
  const Shape pooled = spatial_shape(node);
  const Value& indices = shaped_input(node, 1, x.shape);
  const Window window = window_onto(node, pooled);
  // The shape that the indices count through.
  Shape counted = joined({x.shape[0], x.shape[1]}, window.input);
  const Shape shape = node.has_input(2) ? node.known_integers(2) : counted;
  require(shape.size() == counted.size() && shape[0] == counted[0] && shape[1] == counted[1],
          "output_shape is {}, but needs the rank, the batch and the channels of X, which has shape {}", shape,
          x.shape);
  for (int axis = 0; axis < window.rank() && node.has_input(2); ++axis)
    counted[2 + axis] = std::min(shape[2 + axis], (pooled[axis] - 1) * window.strides[axis] + window.kernel[axis]);
  const Value y = builder.map(Expr(Number(0.0), as_bits(x).dtype).broadcast_to(shape));
  if (x.size() == 0) return {y.reinterpreted(x.dtype)};
  Expr place = checked_index(indices, element_count(counted), "MaxUnpool: I").to(index_type(y.size()));
  // Each axis that is wider than counted moves the rows after it.
  for (std::int64_t row = 1, axis = x.rank() - 1; axis >= 2; row *= shape[axis--]) {
    if (shape[axis] > counted[axis])
      place = place + place / (row * counted[axis]) * (row * (shape[axis] - counted[axis]));
  }
  builder.scatter(y, place, as_bits(x), x.size());
  return {y.reinterpreted(x.dtype)};
}

const OperatorFamily family([]() -> OperatorTable {
  return {{"Col2Im", col2im}, {"ConvTranspose", conv_transpose}, {"MaxUnpool", max_unpool}};
});

}  // namespace
}  // namespace opkiln
