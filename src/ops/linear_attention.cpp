// Linear attention, a chunk of tokens at a time.
//
// Every rule is S(t) = a(t) S(t - 1) + k(t) u(t)^T, where a is the decay. The update u is v, or by the delta rule
// beta (v - (a S(t - 1))^T k). Within a chunk, each update and each output is linear in the state at the chunk's start
// and in the chunk's earlier updates, so a chunk takes a few matrix products.
#include "ops/heads.hpp"

namespace opkiln {
namespace {

enum Input : std::size_t { query, key, value, past_state, decay, beta };

// Values are [batch, key heads, query heads of each or 1, chunks, tokens of a chunk, features].
constexpr int chunk_axis = 3;
constexpr int token_axis = 4;

struct Tokens {
  Value q, k, v, y;
  std::optional<Value> log_decay;  // With a key's features, or one.
  std::optional<Value> rate;

  // `chunks` chunks of `size` tokens from `first` on, of values that have one chunk.
  Tokens cut(std::int64_t first, std::int64_t chunks, std::int64_t size) const {
    const auto part = [&](const Value& all) {
      Value view = all.sliced(token_axis, first, size);
      view.shape[chunk_axis] = chunks;
      view.strides[chunk_axis] = all.strides[token_axis] * size;
      return view;
    };
    const auto optional_part = [&](const std::optional<Value>& all) { return all ? std::optional(part(*all)) : all; };
    return {part(q), part(k), part(v), part(y), optional_part(log_decay), optional_part(rate)};
  }
};

// Products of decays. They are never quotients, which would overflow or cancel where the decay is strong.
struct Decays {
  Value from_start;  // Up to and including each token.
  Value between;     // [..., later token, earlier token, features]: after the earlier, up to and including the later.
};

Decays decays_of(Builder& builder, const Value& log_decay) {
  const Value factors = builder.map(formula_of("exp", {log_decay}));
  const std::int64_t size = factors.shape[token_axis];
  const Expr is_later = formula_of("less", {coordinate({size, size, 1}, 1), coordinate({size, size, 1}, 0)});
  return {builder.scan("multiply", factors, token_axis),
          builder.scan("multiply", choose(is_later, factors.unsqueezed(token_axis + 1), 1), token_axis)};
}

// For each token, the product of its row of `rows` with each key up to `offset` past its own, decayed over the gap.
Expr causal_scores(Builder& builder, const Value& rows, const Value& k, const std::optional<Decays>& decays,
                   int offset) {
  const std::int64_t size = k.shape[token_axis];
  const Shape shape = joined(leading(rows.shape, 1), {size});
  const auto scores = [&]() -> Expr {
    if (!decays) return builder.multiply(rows, transposed(k));
    const Value& between = decays->between;
    if (between.shape.back() == 1)
      return Expr(builder.multiply(rows, transposed(k))) * builder.reshape(between, leading(between.shape, 1));
    const Expr terms = Expr(between) * rows.unsqueezed(token_axis + 1) * k.unsqueezed(token_axis);
    return builder.reshape(builder.reduce({"sum"}, terms, {token_axis + 2}, as_it_is), shape);
  };
  return choose(formula_of("less_equal", {coordinate({size, size}, 1), Expr(coordinate({size, size}, 0)) + offset}),
                scores(), 0);
}

// The inverse of 1 + lower, which is strictly lower triangular. Each round joins the inverses of two blocks on the
// diagonal. Unlike a power series, it has no term larger than the result's own.
Value inverse_of_unit_plus(Builder& builder, const Value& lower) {
  const std::int64_t size = lower.shape.back();
  const Expr row = coordinate({size, size}, 0);
  const Expr column = coordinate({size, size}, 1);
  const Expr differing_bits = formula_of("bit_xor", {row, column});
  const auto joining = [&](int level) {
    return choose(formula_of("equal", {formula_of("shift_right", {differing_bits, level}), 1}), lower, 0);
  };
  Value inverse = builder.map(formula_of("equal", {row, column}).to(lower.dtype) - joining(0));
  for (int level = 1; (std::int64_t{1} << level) < size; ++level)
    inverse =
        builder.map(inverse - Expr(builder.multiply(inverse, builder.multiply(builder.map(joining(level)), inverse))));
  return inverse;
}

// Writes the outputs of some chunks, and gives the state after them. What needs no state is done for all at once.
Value advance(Builder& builder, const Tokens& tokens, double scale, Value state) {
  const auto& [q, k, v, y, log_decay, rate] = tokens;
  const std::int64_t size = k.shape[token_axis];
  const std::optional<Decays> decays = log_decay ? std::optional(decays_of(builder, *log_decay)) : std::nullopt;
  const auto facing_state = [&](const Value& rows) { return decays ? Expr(rows) * decays->from_start : Expr(rows); };
  const Value scores = builder.map(causal_scores(builder, q, k, decays, 0));
  const Value queries = decays ? builder.map(facing_state(q)) : q;
  const Value lasting_keys =
      decays ? builder.map(Expr(k) * builder.reshape(decays->between.sliced(token_axis, size - 1, 1), log_decay->shape))
             : k;
  // The updates are `written`, less `recalling` times the state.
  Value written = v;
  std::optional<Value> recalling;
  if (rate) {
    written = builder.map(Expr(v) * *rate);
    recalling = builder.map(facing_state(k) * *rate);
  }
  if (rate && size > 1) {
    const Value inverse = inverse_of_unit_plus(builder, builder.map(causal_scores(builder, k, k, decays, -1) * *rate));
    written = builder.multiply(inverse, written);
    recalling = builder.multiply(inverse, *recalling);
  }
  for (std::int64_t chunk = 0; chunk < k.shape[chunk_axis]; ++chunk) {
    const auto own = [&](const Value& all) { return all.sliced(chunk_axis, chunk, 1); };
    const Value updates =
        recalling ? builder.map(own(written) - Expr(builder.multiply(own(*recalling), state))) : own(written);
    const Value remembered = builder.multiply(own(queries), state);
    builder.store(own(y), (Expr(builder.multiply(own(scores), updates)) + remembered) * scale);
    const Expr kept =
        decays ? Expr(state) * transposed(own(decays->from_start).sliced(token_axis, size - 1, 1)) : Expr(state);
    state = builder.map(kept + builder.multiply(transposed(own(lasting_keys)), updates));
  }
  return state;
}

// The decay or the rate, if the rule has one, whose last axis must have one of these sizes.
std::optional<Value> gate_of(Node& node, Input index, bool needed, const Value& k, const Shape& widths) {
  require(node.has_input(index) == needed, "update_rule is {:?}, which {} {}", node.text("update_rule"),
          needed ? "needs" : "has no use for", node.input_name(index));
  if (!needed) return std::nullopt;
  const Value& gate = node.input(index);
  require(gate.rank() == 3 && gate.shape[0] == k.shape[0] && gate.shape[1] == k.shape[2] &&
              std::ranges::count(widths, gate.shape[2]) > 0,
          "{} has shape {}, but needs [{}, {}, {}]", node.input_name(index), gate.shape, k.shape[0], k.shape[2],
          fmt::join(widths, " or "));
  return split_heads(node.builder(), gate, gate.shape[2] == 1 ? 1 : k.shape[1]).unsqueezed(2).unsqueezed(2);
}

Values linear_attention(Node& node) {
  Builder& builder = node.builder();
  const Value q = heads_of(node, query, "q_num_heads");
  const Value k = heads_of(node, key, "kv_num_heads");
  const Value v = heads_of(node, value, "kv_num_heads");
  check_heads(q, k, v);
  const std::int64_t heads = k.shape[1];
  const std::int64_t length = k.shape[2];
  require(q.shape[2] == length, "query has {} tokens, but key has {}", q.shape[2], length);
  const std::size_t rule = option_of(node, "update_rule", {"linear", "gated", "delta", "gated_delta"});
  const double scale = node.real("scale") == 0 ? inverse_root(k.shape[3]) : node.real("scale");
  node.ignore("chunk_size");

  const Value y = builder.empty(q.dtype, {q.shape[0], length, element_count({{q.shape[1], v.shape[3]}})});
  const auto grouped = [&](const Value& x) { return in_groups(builder, x, 1, heads).unsqueezed(chunk_axis); };
  const Tokens tokens{grouped(q),
                      grouped(k),
                      grouped(v),
                      grouped(split_heads(builder, y, q.shape[1])),
                      gate_of(node, decay, rule % 2 == 1, k, {heads, heads * k.shape[3]}),
                      gate_of(node, beta, rule >= 2, k, {heads, 1})};
  const Shape state_shape = {k.shape[0], heads, k.shape[3], v.shape[3]};
  const Expr initial = node.has_input(past_state) ? Expr(shaped_input(node, past_state, state_shape))
                                                  : Expr(Number(0.0), q.dtype).broadcast_to(state_shape);
  Value state = grouped(computed(builder, initial, DType::float32));

  // A decay for each feature costs that much more for each pair of tokens, so its chunks are shorter.
  const std::int64_t decay_width = tokens.log_decay ? tokens.log_decay->shape.back() : 1;
  const std::int64_t usual_size = decay_width > 1 ? 16 : 32;
  // Bounds the scratch memory of the chunks that are prepared together.
  constexpr std::int64_t most_elements = std::int64_t{1} << 21;
  const std::int64_t per_chunk =
      q.shape[0] * q.shape[1] * usual_size * std::max({usual_size * decay_width, k.shape[3], v.shape[3]});
  for (std::int64_t done = 0; done < length && y.size() > 0;) {
    const std::int64_t size = std::min(usual_size, length - done);
    const std::int64_t chunks = std::clamp<std::int64_t>(most_elements / per_chunk, 1, (length - done) / size);
    state = advance(builder, tokens.cut(done, chunks, size), scale, state);
    done += chunks * size;
  }
  return {y, computed(builder, builder.reshape(state, state_shape), initial.dtype())};
}

const OperatorFamily family([]() -> OperatorTable { return {{"LinearAttention", linear_attention}}; });

}  // namespace
}  // namespace opkiln
