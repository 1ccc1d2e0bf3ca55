// The layouts of attention's heads.
#pragma once

#include <cmath>

#include "ops/windows.hpp"

namespace opkiln {

// [batch, tokens, heads * features] as a view of [batch, heads, tokens, features].
inline Value split_heads(Builder& builder, const Value& packed, std::int64_t heads) {
  return swapped(in_groups(builder, packed, 2, heads), 1, 2);
}

// The same for an input, with as many heads as an attribute says.
inline Value heads_of(Node& node, std::size_t index, std::string_view attribute) {
  const Value& x = node.input(index);
  const std::int64_t heads = node.find<std::int64_t>(attribute).value_or(0);
  require(x.rank() == 3 && heads > 0 && x.shape[2] % heads == 0,
          "{} has shape {} and {} is {}, but it needs 3 axes and a positive number of heads that divides the last",
          node.input_name(index), x.shape, attribute, heads);
  return split_heads(node.builder(), x, heads);
}

// Throws unless queries, keys and values of [batch, heads, tokens, features] go together.
inline void check_heads(const Value& q, const Value& k, const Value& v) {
  const auto refuse_unless = [&](bool holds, std::string_view rule) {
    require(holds, "the queries, keys and values are {}, {} and {} as [batch, heads, tokens, features], but {}",
            q.shape, k.shape, v.shape, rule);
  };
  refuse_unless(leading(k.shape, 1) == leading(v.shape, 1), "keys and values may differ only in features");
  refuse_unless(q.shape[0] == k.shape[0] && q.shape[3] == k.shape[3], "queries need the keys' batch and features");
  refuse_unless(k.shape[1] > 0 && q.shape[1] % k.shape[1] == 0, "the keys' heads must divide the queries'");
}

// The usual scale of the products of queries and keys.
inline double inverse_root(std::int64_t features) {
  return 1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(features, 1)));
}

}  // namespace opkiln
