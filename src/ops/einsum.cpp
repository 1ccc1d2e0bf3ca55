// Einstein summation, as products of two operands at a time.
#include <cmath>
#include <numeric>

#include "ops/products.hpp"

namespace opkiln {
namespace {

// A letter is its own code. The axes under an ellipsis count back from -1, so that they line up as in broadcasting.
using Labels = std::vector<int>;

bool contains(const Labels& labels, int label) { return std::ranges::count(labels, label) > 0; }

// The labels of one term of the equation, in which an ellipsis stands for `unnamed` axes.
Labels labels_of(std::string_view term, int unnamed) {
  Labels labels;
  const std::size_t ellipsis = term.find("...");
  for (std::size_t i = 0; i < term.size(); ++i) {
    if (i == ellipsis) {
      for (int label = -unnamed; label < 0; ++label) labels.push_back(label);
      i += 2;
      continue;
    }
    const bool is_letter = (term[i] >= 'a' && term[i] <= 'z') || (term[i] >= 'A' && term[i] <= 'Z');
    require(is_letter, "the term {:?} may have only letters and one ellipsis", term);
    labels.push_back(term[i]);
  }
  return labels;
}

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
};

Equation equation_of(Node& node) {
  std::string text = node.text("equation");
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  const std::string_view left = std::string_view(text).substr(0, arrow);
  require(std::ranges::count(left, ',') + 1 == static_cast<std::ptrdiff_t>(node.input_count()),
          "the equation {:?} does not have a term for each of the {} inputs", text, node.input_count());
  Equation equation;
  std::map<int, int> uses;
  int widest = 0;
  for (std::size_t start = 0; start <= left.size();) {
    const std::string_view term = left.substr(start, left.find(',', start) - start);
    start += term.size() + 1;
    const Value& x = node.input(equation.inputs.size());
    const int unnamed = std::max(x.rank() - static_cast<int>(labels_of(term, 0).size()), 0);
    const Labels& labels = equation.inputs.emplace_back(labels_of(term, unnamed));
    require(std::ssize(labels) == x.rank(), "the term {:?} does not fit an input of shape {}", term, x.shape);
    for (const int label : labels) ++uses[label];
    widest = std::max(widest, unnamed);
  }
  if (arrow == std::string::npos) {
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) equation.output.push_back(label);
    }
    return equation;
  }
  equation.output = labels_of(std::string_view(text).substr(arrow + 2), widest);
  for (const int label : equation.output) {
    require(uses.contains(label) && std::ranges::count(equation.output, label) == 1,
            "the output of {:?} may name {:?} only once, and only if an input does", text, static_cast<char>(label));
  }
  return equation;
}

// An operand with an axis for each of its labels, none of size 1.
struct Term {
  Value value;
  Labels labels;
};

class Contraction {
 public:
  Contraction(Builder& builder, Labels output) : builder_(builder), output_(std::move(output)) {
    for (const int label : output_) ++uses_[label];
  }

  void add(const Value& x, const Labels& labels) {
    Term term{{x.buffer, x.dtype, {}, {}, x.offset}, {}};
    for (int axis = 0; axis < x.rank(); ++axis) {
      const int label = labels[axis];
      const std::int64_t size = x.shape[axis];
      const auto first = std::ranges::find(labels, label) - labels.begin();
      std::int64_t& known = sizes_.try_emplace(label, 1).first->second;
      require(size == x.shape[first] && (size == 1 || known == 1 || size == known),
              "an input has shape {}, but its axis {} has the label of one of size {}", x.shape, axis,
              size == x.shape[first] ? known : x.shape[first]);
      if (size == 1) continue;
      known = size;
      if (first == axis) {
        ++uses_[label];
        term.labels.push_back(label);
        term.value.shape.push_back(size);
        term.value.strides.push_back(0);
      }
      // A repeated label walks the diagonal.
      term.value.strides[std::ranges::find(term.labels, label) - term.labels.begin()] += x.strides[axis];
    }
    terms_.push_back(std::move(term));
  }

  Value result() {
    for (Term& term : terms_) sum_own_labels(term);
    while (terms_.size() > 1) {
      const auto [first, second] = cheapest_pair();
      terms_[first] = product_of(terms_[first], terms_[second]);
      terms_.erase(terms_.begin() + static_cast<std::ptrdiff_t>(second));
    }
    return arranged(terms_[0], output_);
  }

 private:
  // A view with these axes, of size 1 where the term lacks one. They include all of the term's.
  static Value arranged(const Term& term, const Labels& labels) {
    Value view{term.value.buffer, term.value.dtype, {}, {}, term.value.offset};
    for (const int label : labels) {
      const auto axis = std::ranges::find(term.labels, label) - term.labels.begin();
      view.shape.push_back(axis < term.value.rank() ? term.value.shape[axis] : 1);
      view.strides.push_back(axis < term.value.rank() ? term.value.strides[axis] : 0);
    }
    return view;
  }

  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const int label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  void sum_own_labels(Term& term) {
    Axes summed;
    Labels kept;
    for (int axis = 0; axis < term.value.rank(); ++axis)
      (uses_[term.labels[axis]] == 1 ? summed.push_back(axis) : kept.push_back(term.labels[axis]));
    if (summed.empty()) return;
    term = {builder_.reshape(builder_.reduce({"sum"}, term.value, summed, as_it_is), shape_of(kept)), kept};
  }

  // The labels of a product of two terms.
  struct Roles {
    Labels batch, rows, columns, depth;

    Labels result() const { return concatenation({batch, rows, columns}); }
  };

  static Labels concatenation(std::initializer_list<Labels> parts) {
    Labels all;
    for (const Labels& part : parts) all.insert(all.end(), part.begin(), part.end());
    return all;
  }

  Roles roles_of(const Term& a, const Term& b) const {
    Roles roles;
    for (const int label : a.labels)
      (!contains(b.labels, label) ? roles.rows : uses_.at(label) > 2 ? roles.batch : roles.depth).push_back(label);
    std::ranges::copy_if(b.labels, std::back_inserter(roles.columns),
                         [&](int label) { return !contains(a.labels, label); });
    return roles;
  }

  // The pair whose product takes the fewest terms. Looking at only the first few keeps planning quick for any number.
  std::pair<std::size_t, std::size_t> cheapest_pair() const {
    constexpr std::size_t most_candidates = 12;
    std::tuple<bool, double, std::size_t, std::size_t> best{true, INFINITY, 0, 1};
    for (std::size_t second = 1; second < std::min(terms_.size(), most_candidates); ++second) {
      for (std::size_t first = 0; first < second; ++first) {
        const Roles roles = roles_of(terms_[first], terms_[second]);
        const Shape sizes = shape_of(concatenation({roles.result(), roles.depth}));
        // Outer products come last, since they only make the later ones larger.
        const bool is_outer = roles.depth.empty() && !roles.rows.empty() && !roles.columns.empty();
        best = std::min(
            best, {is_outer, std::reduce(sizes.begin(), sizes.end(), 1.0, std::multiplies<double>()), first, second});
      }
    }
    return {std::get<2>(best), std::get<3>(best)};
  }

  Term product_of(const Term& a, const Term& b) {
    const Roles roles = roles_of(a, b);
    // The output's last axis is best left last.
    if (!output_.empty() && contains(roles.rows, output_.back())) return product_of(b, a);
    for (const int label : roles.batch) --uses_[label];
    Labels labels = roles.result();
    if (roles.depth.empty()) {
      std::ranges::stable_sort(labels, {}, [&](int label) { return std::ranges::find(output_, label); });
      return {builder_.map(Expr(arranged(a, labels)) * arranged(b, labels)), labels};
    }
    const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
      const Shape matrix = {element_count(shape_of(down)), element_count(shape_of(across))};
      return builder_.reshape(arranged(term, concatenation({roles.batch, down, across})),
                              joined(shape_of(roles.batch), matrix));
    };
    const Value sums = builder_.multiply(matrices(a, roles.rows, roles.depth), matrices(b, roles.depth, roles.columns));
    return {builder_.reshape(sums, shape_of(labels)), labels};
  }

  Builder& builder_;
  Labels output_;
  std::vector<Term> terms_;
  std::map<int, std::int64_t> sizes_;
  std::map<int, int> uses_;  // By the terms that are left, and by the output.
};

Values einsum(Node& node) {
  const Equation equation = equation_of(node);
  Contraction contraction(node.builder(), equation.output);
  for (std::size_t i = 0; i < node.input_count(); ++i) contraction.add(node.input(i), equation.inputs[i]);
  return {computed(node.builder(), contraction.result(), node.input(0).dtype)};
}

const OperatorFamily family([]() -> OperatorTable { return {{"Einsum", einsum}}; });

}  // namespace
}  // namespace opkiln
