#include "ops/short_folds.hpp"

#include "graph/matrices.hpp"

namespace opkiln {

Expr fold_terms(Builder& builder, const std::string& fold, const Shape& counts,
                const std::function<Expr(const Pick&)>& term) {
  constexpr std::int64_t most_written_out = 25;
  const int rank = static_cast<int>(counts.size());
  const std::int64_t terms = element_count(counts);
  if (terms > (builder.preferences().cheap_primitives ? most_written_out : 1)) {
    const Value folded = builder.reduce({fold}, term(std::identity()), axes_from(0, rank), as_it_is);
    return builder.reshape(folded, trailing(folded.shape, rank));
  }
  std::optional<Expr> total;
  for (std::int64_t number = 0; number < terms; ++number) {
    const Expr next = term([&](Value value) {
      value = value.broadcast_to(joined(counts, trailing(value.shape, rank)));
      return Value{value.buffer, value.dtype, trailing(value.shape, rank), trailing(value.strides, rank),
                   value.offset + offset_at(counts, value.strides, number)};
    });
    total = total ? formula_of(fold == "sum" ? "add" : fold, {*total, next}) : next;
  }
  return *total;
}

}  // namespace opkiln
