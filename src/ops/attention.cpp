// Scaled dot-product attention.
#include "ops/heads.hpp"

namespace opkiln {
namespace {

enum Input : std::size_t { queries, keys, values, mask, past_keys, past_values, key_counts };

// What the fourth output holds.
enum class Stage { scaled, capped, masked, weights };

// As [batch, heads, tokens, features].
Value unpacked(Node& node, Input index, std::string_view attribute) {
  const Value& x = node.input(index);
  if (node.input(queries).rank() != 4) return heads_of(node, index, attribute);
  require(x.rank() == 4, "{} has shape {}, but needs 4 axes as Q has", node.input_name(index), x.shape);
  const std::int64_t heads = node.find<std::int64_t>(attribute).value_or(0);
  require(heads == 0 || heads == x.shape[1], "{} is {}, but {} has {} heads", attribute, heads, node.input_name(index),
          x.shape[1]);
  return x;
}

Value after_past(const Node& node, Input past, const Value& recent, std::int64_t tokens) {
  if (!node.has_input(past)) return recent;
  Shape shape = recent.shape;
  shape[2] = tokens;
  return concatenated(node.builder(), shaped_input(node, past, shape), recent, 2);
}

// The mask with four axes, which broadcast to `scores`. Keys that it is too short for are hidden.
Value full_mask(const Node& node, const Shape& scores) {
  Builder& builder = node.builder();
  Value given = node.input(mask);
  while (given.rank() < 4) given = given.unsqueezed(0);
  if (const std::int64_t length = given.shape.back(); length != 1 && length < scores[3]) {
    const bool is_flags = given.dtype == DType::boolean;
    if (!is_flags && !is_float(given.dtype)) given = computed(builder, given, DType::float32);
    const Value hidden = builder.map(Expr(Number(is_flags ? 0.0 : -INFINITY), given.dtype));
    given = concatenated(builder, given, hidden.broadcast_to(joined(leading(given.shape, 1), {scores[3] - length})),
                         given.rank() - 1);
  }
  in_context("attn_mask", [&] { return given.broadcast_to(scores); });
  return given;
}

// Views of [batch, heads, queries, any] in which the heads that share their keys have an axis of their own. A lone
// query changes places with that axis, so that the keys are read once for all of them.
struct Grouping {
  Builder& builder;
  std::int64_t key_heads;
  bool lone;

  Value operator()(const Value& x) const {
    const Value grouped = in_groups(builder, x, 1, x.shape[1] == 1 ? 1 : key_heads);
    return lone ? swapped(grouped, 2, 3) : grouped;
  }
};

Expr capped(const Expr& scores, double cap) {
  return cap > 0 ? formula_of("tanh", {scores * (1 / cap)}) * cap : scores;
}

// Applies the cap and every mask but the causal one to scores of this shape before grouping, if there are any.
std::function<Expr(const Value&)> adjustment_of(const Node& node, const Grouping& grouped, const Shape& shape,
                                                double cap) {
  std::optional<Value> bias;
  std::optional<Value> limits;
  if (node.has_input(mask)) bias = grouped(full_mask(node, shape));
  if (node.has_input(key_counts)) {
    const Expr counts = formula_of("clip", {shaped_input(node, key_counts, {shape[0]}), 0, shape[3]});
    limits = along(grouped.builder.map(counts.to(index_type(shape[3]))), 0, 5);
  }
  if (!bias && !limits && !(cap > 0)) return {};
  return [=](const Value& scores) {
    Expr result = capped(scores, cap);
    if (bias) result = bias->dtype == DType::boolean ? choose(*bias, result, -INFINITY) : result + *bias;
    return limits ? choose(formula_of("less", {coordinate(scores.shape, 4), *limits}), result, -INFINITY) : result;
  };
}

Expr scores_at(Builder& builder, Stage stage, const Value& q, const Value& k, const Scoring& scoring, double cap) {
  if (stage == Stage::weights) return builder.attention_weights(q, k, scoring);
  if (stage == Stage::masked) return attention_scores(builder, q, k, scoring);
  return capped(Expr(builder.multiply(q, transposed(k))) * scoring.scale, stage == Stage::capped ? cap : 0);
}

Values attention(Node& node) {
  Builder& builder = node.builder();
  const Value q = unpacked(node, queries, "q_num_heads");
  Value k = unpacked(node, keys, "kv_num_heads");
  Value v = unpacked(node, values, "kv_num_heads");
  check_heads(q, k, v);
  const bool has_past = node.has_input(past_keys);
  require(has_past == node.has_input(past_values), "past_key and past_value must be given together");
  require(!has_past || node.input(past_keys).rank() == 4, "past_key has shape {}, but needs 4 axes",
          has_past ? node.input(past_keys).shape : Shape());
  const std::int64_t past = has_past ? node.input(past_keys).shape[2] : 0;
  k = after_past(node, past_keys, k, past);
  v = after_past(node, past_values, v, past);

  const std::int64_t stage = node.integer("qk_matmul_output_mode");
  require(stage >= 0 && stage <= 3, "qk_matmul_output_mode is {}, but must be from 0 to 3", stage);
  if (const auto precision = node.find<std::int64_t>("softmax_precision"))
    require(is_float(dtype_from_onnx(*precision)), "softmax_precision is {}, but must name a float type", *precision);
  const double cap = node.real("softcap");
  const Shape scores = joined(leading(q.shape, 1), {k.shape[2]});
  Scoring scoring{node.find<double>("scale").value_or(inverse_root(q.shape[3]))};
  if (node.flag("is_causal") && past + 1 < scores[3]) scoring.diagonal = past;
  const Grouping grouped{builder, k.shape[1], scores[2] == 1 && !scoring.diagonal};
  scoring.adjust = adjustment_of(node, grouped, scores, cap);

  const bool is_packed = node.input(queries).rank() == 3;
  const Value y =
      builder.empty(q.dtype, is_packed ? Shape{scores[0], scores[2], element_count({{scores[1], v.shape[3]}})}
                                       : joined(leading(scores, 1), {v.shape[3]}));
  if (y.size() > 0) {
    builder.attend(grouped(is_packed ? split_heads(builder, y, scores[1]) : y), grouped(q), k.unsqueezed(2),
                   v.unsqueezed(2), scoring);
  }
  if (node.wanted_outputs() == 0 && !has_past) return {y};
  if (node.wanted_outputs() < 4) return {y, k, v};
  const Expr shown = scores_at(builder, static_cast<Stage>(stage), grouped(q), k.unsqueezed(2), scoring, cap);
  return {y, k, v, builder.reshape(computed(builder, shown, q.dtype), scores)};
}

const OperatorFamily family([]() -> OperatorTable { return {{"Attention", attention}}; });

}  // namespace
}  // namespace opkiln
