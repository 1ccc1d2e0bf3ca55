#include "graph/expr.hpp"

#include <algorithm>
#include <map>

#include "core/error.hpp"

namespace opkiln {
namespace {

// The position of `item` in `list`, where it is appended if it is new.
template <class T>
int intern(std::vector<T>& list, T item) {
  const auto found = std::ranges::find(list, item);
  if (found != list.end()) return static_cast<int>(found - list.begin());
  list.push_back(std::move(item));
  return static_cast<int>(list.size()) - 1;
}

struct Recorder {
  Values& operands;
  Tape tape = {};
  std::map<const Expr::Node*, int> recorded = {};

  int record(const Expr::Node& node) {
    if (const auto found = recorded.find(&node); found != recorded.end()) return found->second;
    Step step = node.step;
    for (const Expr& argument : node.arguments) step.arguments.push_back(record(argument.node()));
    if (step.kind == Step::Kind::load) step.source = intern(operands, node.value);
    if (step.kind == Step::Kind::scalar || step.kind == Step::Kind::check) {
      // Equal scalars are not merged: a tape's structure must not depend on its values.
      step.source = static_cast<int>(tape.scalars.size());
      tape.scalars.push_back(node.number);
    }
    return recorded[&node] = intern(tape.steps, std::move(step));
  }
};

bool is_short_float(DType dtype) { return is_float(dtype) && size_of(dtype) == 2; }

}  // namespace

Expr::Expr(const Value& value)
    : Expr(Node{.step = {Step::Kind::load, value.dtype}, .shape = value.shape, .value = value}) {}

Expr::Expr(Number number, DType dtype)
    : Expr(Node{.step = {Step::Kind::scalar, dtype}, .number = convert(number, dtype)}) {}

Expr::Node Expr::untyped(Number number) {
  return {.step = {Step::Kind::scalar, DType::float64}, .number = number, .untyped = true};
}

Expr Expr::to(DType target) const {
  if (node_->step.kind == Step::Kind::scalar) return Expr(node_->number, target).broadcast_to(shape());
  if (target == dtype()) return *this;
  DType from = dtype();
  if (lane_of(from) != from && lane_of(target) != target) from = lane_of(from);
  if (is_short_float(dtype()) || (is_short_float(target) && !is_float(dtype()))) from = DType::float32;
  const Expr argument = from == target ? *this : to(from);
  return Expr(Node{.step = {Step::Kind::convert, target}, .shape = shape(), .arguments = {argument}});
}

Expr Expr::keeping_subnormals(bool wanted) const {
  if (!wanted) return *this;
  return rewritten([](Node& node) {
    if (node.step.kind == Step::Kind::formula) node.step.subnormals = Subnormals::keep;
  });
}

Expr Expr::broadcast_to(const Shape& target) const {
  if (target == shape()) return *this;
  require(broadcast_shapes(shape(), target) == target, "shape {} does not broadcast to {}", shape(), target);
  Node node = *node_;
  node.shape = target;
  return Expr(std::move(node));
}

Expr Expr::rewritten(const std::function<void(Node&)>& change) const {
  std::map<const Node*, Expr> done;
  const std::function<Expr(const Expr&)> rewrite = [&](const Expr& expression) {
    if (expression.node().arguments.empty()) return expression;
    if (const auto found = done.find(&expression.node()); found != done.end()) return found->second;
    Node node = expression.node();
    for (Expr& argument : node.arguments) argument = rewrite(argument);
    change(node);
    return done.emplace(&expression.node(), Expr(std::move(node))).first->second;
  };
  return rewrite(*this);
}

Expr formula_of(std::string name, std::vector<Expr> arguments) {
  const auto typed = std::ranges::find_if(arguments, [](const Expr& argument) { return !argument.node().untyped; });
  const DType lane = typed == arguments.end() ? DType::float64 : lane_of(typed->dtype());
  Shape shape;
  for (Expr& argument : arguments) {
    shape = broadcast_shapes(shape, argument.shape());
    argument = argument.to(lane);
  }
  return Expr(Expr::Node{.step = {.kind = Step::Kind::formula, .dtype = lane, .name = std::move(name)},
                         .shape = std::move(shape),
                         .arguments = std::move(arguments)});
}

Tape record(const Expr& expression, Values& operands) {
  Recorder recorder{operands};
  recorder.record(expression.node());
  return std::move(recorder.tape);
}

}  // namespace opkiln
