// Convolutions, plain and quantised.
#include "ops/windows.hpp"

namespace opkiln {
namespace {

// Where an operator has its filters, and the zero points if it is quantised.
struct Positions {
  std::size_t w;
  std::optional<std::size_t> x_zero = {};
  std::optional<std::size_t> w_zero = {};
};

// A scale or a zero point of the filters, as [filters].
Value per_filter(const Node& node, std::size_t index, std::int64_t filters) {
  return node.input(index).size() == 1 ? scalar_input(node, index).broadcast_to({filters})
                                       : shaped_input(node, index, {filters});
}

// [batch, filters, output...]
Value convolved(Node& node, const Positions& at) {
  Builder& builder = node.builder();
  const Shape input = spatial_shape(node);
  const std::int64_t groups = groups_of(node, at.w);
  const Value& w = node.input(at.w);
  const Window window = window_of(node, input, trailing(w.shape, 2));
  Side images = in_groups(builder, node.input(0), 1, groups);
  Side filters = in_groups(builder, w, 0, groups);
  if (at.x_zero && node.has_input(*at.x_zero)) images.zero = scalar_input(node, *at.x_zero);
  if (at.w_zero && node.has_input(*at.w_zero))
    filters.zero = in_groups(builder, along(per_filter(node, *at.w_zero, w.shape[0]), 0, w.rank()), 0, groups);
  const Shape shape = joined({node.input(0).shape[0], w.shape[0]}, window.output);
  element_count(shape);
  return builder.reshape(builder.convolve(images, filters, window), shape);
}

Values conv(Node& node) {
  return {computed(node.builder(), biased(node, convolved(node, {1}), 2), node.input(0).dtype)};
}

Values conv_integer(Node& node) { return {convolved(node, {.w = 1, .x_zero = 2, .w_zero = 3})}; }

Values qlinear_conv(Node& node) {
  const Value sums = convolved(node, {.w = 3, .x_zero = 2, .w_zero = 5});
  const Expr scale = Expr(scalar_input(node, 1)) * along(per_filter(node, 4, sums.shape[1]), 1, sums.rank());
  return {requantized(node, biased(node, sums, 8), scale, 6)};
}

Values causal_conv_with_state(Node& node) {
  Builder& builder = node.builder();
  const Value& x = node.input(0);
  const Value& w = node.input(1);
  require(x.rank() == 3, "input has shape {}, but needs a batch, channels and a length", x.shape);
  const std::int64_t channels = x.shape[1];
  const std::int64_t length = x.shape[2];
  require(w.rank() == 3 && w.shape[0] == channels && w.shape[1] == 1 && w.shape[2] > 0,
          "weight has shape {}, but needs [{}, 1, k] with a positive k", w.shape, channels);
  const std::int64_t kept = w.shape[2] - 1;
  const Shape state_shape = {x.shape[0], channels, kept};
  const Value past = node.has_input(3) ? shaped_input(node, 3, state_shape)
                                       : builder.map(Expr(Number(0.0), x.dtype)).broadcast_to(state_shape);
  const bool has_past = node.has_input(3);
  const Value sequence = has_past ? concatenated(builder, past, x, 2) : x;
  const Window window{{sequence.shape[2]}, {length}, {kept + 1}, {1}, {1}, {has_past ? 0 : kept}};
  Expr y = biased(node, builder.slide("sum", sequence, window, builder.reshape(w, {channels, kept + 1})), 2);
  if (option_of(node, "activation", {"none", "silu", "swish"}) != 0) y = formula_of("swish", {y, 1});
  const Value present = sequence.shape[2] >= kept ? sequence.sliced(2, sequence.shape[2] - kept, kept)
                                                  : concatenated(builder, past.sliced(2, length, kept - length), x, 2);
  return {computed(builder, y, x.dtype), present};
}

const OperatorFamily family([]() -> OperatorTable {
  return {
      {"CausalConvWithState", causal_conv_with_state},
      {"Conv", conv},
      {"ConvInteger", conv_integer},
      {"QLinearConv", qlinear_conv},
  };
});

}  // namespace
}  // namespace opkiln
