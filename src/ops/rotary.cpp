#include "graph/indexing.hpp"
#include "ops/table.hpp"

namespace opkiln {
namespace {

// Rotates pairs of features: neighbours if interleaved, and otherwise one from each half.
Values rotary_embedding(Node& node) {
  Builder& builder = node.builder();
  const Value& input = node.input(0);
  const std::int64_t heads = node.find<std::int64_t>("num_heads").value_or(0);
  require(input.rank() == 4 || (input.rank() == 3 && heads > 0 && input.shape[2] % heads == 0),
          "X has shape {}, but needs 4 axes, or 3 and a num_heads that divides the last", input.shape);
  const Value x = input.rank() == 4
                      ? input
                      : builder.reshape(input, {input.shape[0], input.shape[1], heads, input.shape[2] / heads});
  const int sequence_axis = input.rank() == 4 ? 2 : 1;
  const Shape tokens = {x.shape[0], x.shape[sequence_axis]};
  const std::int64_t given = node.integer("rotary_embedding_dim");
  const std::int64_t rotated = given == 0 ? x.shape[3] : given;
  require(rotated >= 0 && rotated <= x.shape[3] && rotated % 2 == 0, "{} features cannot be rotated in heads of {}",
          rotated, x.shape[3]);

  const int pair_axis = node.flag("interleaved") ? 4 : 3;
  Shape shape = {x.shape[0], x.shape[1], x.shape[2], rotated / 2, rotated / 2};
  shape[pair_axis] = 2;
  Shape token_shape(5, 1);
  token_shape[0] = tokens[0];
  token_shape[sequence_axis] = tokens[1];
  const auto angles = [&](std::size_t index) {
    const Value& cache = node.input(index);
    const Shape expected = node.has_input(3) && cache.rank() > 0 ? Shape{cache.shape[0], rotated / 2}
                                                                 : Shape{tokens[0], tokens[1], rotated / 2};
    require(cache.shape == expected, "{} has shape {}, but needs {}", node.input_name(index), cache.shape, expected);
    const Value feature = coordinate(shape, 7 - pair_axis);
    if (!node.has_input(3)) return element_at(cache, {coordinate(shape, 0), coordinate(shape, sequence_axis), feature});
    require(node.input(3).shape == tokens, "position_ids has shape {}, but needs {}", node.input(3).shape, tokens);
    return element_at(cache, {checked_index(builder.reshape(node.input(3), token_shape), cache.shape[0],
                                            "RotaryEmbedding: position_ids"),
                              feature});
  };

  const Value pairs = builder.reshape(x.sliced(3, 0, rotated), shape);
  const Value y = builder.empty(x.dtype, x.shape);
  const Value rotations = *y.sliced(3, 0, rotated).reshaped(shape);
  const auto rotate = [&](std::int64_t first, std::int64_t count) {
    const Expr sign = Expr(coordinate(shape, pair_axis).sliced(pair_axis, first, count)).to(lane_of(x.dtype)) * 2 - 1;
    builder.store(rotations.sliced(pair_axis, first, count),
                  formula_of("sum_of_products", {pairs.sliced(pair_axis, first, count), angles(1),
                                                 pairs.sliced(pair_axis, 1 - first, count, -1), angles(2) * sign}));
  };
  // Taking each side of the pairs apart leaves longer runs.
  const std::int64_t at_once = builder.preferences().cheap_primitives ? 1 : 2;
  for (std::int64_t first = 0; first < 2; first += at_once) rotate(first, at_once);
  builder.store(y.sliced(3, rotated, x.shape[3] - rotated), x.sliced(3, rotated, x.shape[3] - rotated));
  return {builder.reshape(y, input.shape)};
}

const OperatorFamily family([]() -> OperatorTable { return {{"RotaryEmbedding", rotary_embedding}}; });

}  // namespace
}  // namespace opkiln
