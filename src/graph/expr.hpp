#pragma once

#include <functional>
#include <memory>

#include "graph/tape.hpp"
#include "graph/value.hpp"

namespace opkiln {

// An elementwise expression over values, with NumPy's broadcasting. Nothing is computed until a Builder makes it a
// primitive, so one expression is one fused kernel.
class Expr {
 public:
  struct Node {
    Step step;  // Without its source and arguments, which only a tape can number.
    Shape shape = {};
    std::vector<Expr> arguments = {};
    Value value = {};    // Of a load.
    Number number = {};  // Of a scalar or a check.
    bool untyped = false;
  };

  explicit Expr(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}
  Expr(const Value& value);
  Expr(Number number, DType dtype);

  // A plain number takes the type of what it is combined with.
  Expr(double number) : Expr(untyped(number)) {}
  Expr(std::int64_t number) : Expr(untyped(number)) {}
  Expr(int number) : Expr(std::int64_t{number}) {}

  const Node& node() const { return *node_; }
  DType dtype() const { return node_->step.dtype; }
  const Shape& shape() const { return node_->shape; }

  // Converted by the rules of opkiln::convert, except that float16 and bfloat16 meet integers by way of float32.
  Expr to(DType target) const;

  // The same expression, in which every formula keeps subnormals on a GPU if `wanted`.
  Expr keeping_subnormals(bool wanted) const;

  // The same at every position of a shape that it broadcasts to.
  Expr broadcast_to(const Shape& target) const;

  // A copy in which `change` has seen each node that has arguments once, after it has seen those.
  Expr rewritten(const std::function<void(Node&)>& change) const;

 private:
  static Node untyped(Number number);

  std::shared_ptr<const Node> node_;
};

// A formula of src/formula by name. The arguments are widened to the lane type of the first that has a type.
Expr formula_of(std::string name, std::vector<Expr> arguments);

inline Expr operator+(const Expr& a, const Expr& b) { return formula_of("add", {a, b}); }
inline Expr operator-(const Expr& a, const Expr& b) { return formula_of("subtract", {a, b}); }
inline Expr operator*(const Expr& a, const Expr& b) { return formula_of("multiply", {a, b}); }
inline Expr operator/(const Expr& a, const Expr& b) { return formula_of("divide", {a, b}); }

// The expression's steps in an order that can run. The values that it loads are appended to `operands`.
Tape record(const Expr& expression, Values& operands);

}  // namespace opkiln
