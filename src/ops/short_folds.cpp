#include "ops/short_folds.hpp"

#include <map>

#include "graph/matrices.hpp"

namespace opkiln {
namespace {

// Takes an expression at one position of some of its axes, and drops them.
class Slicer {
 public:
  // `after` axes follow those, which have the sizes `counts`.
  Slicer(const Shape& counts, int after, std::int64_t position) : counts_(counts), after_(after), position_(position) {}

  Expr operator()(const Expr& expression) {
    if (std::ssize(expression.shape()) <= after_) return expression;
    if (const auto found = done_.find(&expression.node()); found != done_.end()) return found->second;
    Expr::Node node = expression.node();
    cut(node.shape);
    for (Expr& argument : node.arguments) argument = (*this)(argument);
    if (node.step.kind == Step::Kind::load) {
      Value& value = node.value;
      for (int axis = 0; axis < value.rank(); ++axis) value.strides[axis] *= value.shape[axis] == 1 ? 0 : 1;
      cut(value.shape);
      value.offset += offset_at(counts_, cut(value.strides), position_);
    }
    return done_.emplace(&expression.node(), Expr(std::move(node))).first->second;
  }

 private:
  // Removes the axes, and returns their values, with 0 for those that the list is too short to have.
  Shape cut(Shape& list) const {
    const auto end = list.end() - std::min<std::ptrdiff_t>(after_, std::ssize(list));
    const auto begin = end - std::min(std::ssize(counts_), end - list.begin());
    Shape removed = joined(Shape(counts_.size() - (end - begin)), {begin, end});
    list.erase(begin, end);
    return removed;
  }

  const Shape& counts_;
  int after_;
  std::int64_t position_;
  std::map<const Expr::Node*, Expr> done_;
};

}  // namespace

Expr fold_terms(Builder& builder, const std::string& fold, const Expr& terms, int first, int end) {
  // Written out, the terms run along the last axis of the result, which a reduction of gathers does not.
  constexpr std::int64_t most_written_out = 256;
  constexpr std::int64_t most_in_one_map = 16;
  const Shape& shape = terms.shape();
  const int after = static_cast<int>(shape.size()) - end;
  const Shape counts = trailing(leading(shape, after), first);
  if (element_count(counts) > (builder.preferences().cheap_primitives ? most_written_out : 1)) {
    return builder.reshape(builder.reduce({fold}, terms, axes_from(first, end), as_it_is),
                           joined({shape.begin(), shape.begin() + first}, trailing(shape, end)));
  }
  Expr total = Slicer(counts, after, 0)(terms);
  for (std::int64_t position = 1; position < element_count(counts); ++position) {
    if (position % most_in_one_map == 0) total = builder.map(total);
    total = formula_of(fold == "sum" ? "add" : fold, {total, Slicer(counts, after, position)(terms)});
  }
  return total;
}

}  // namespace opkiln
