// The operators that opkiln runs.
#pragma once

#include <functional>

#include "ops/node.hpp"

namespace opkiln {

// Derives an operator's output shapes and emits the primitives that compute them.
using Lowering = std::function<Values(Node&)>;
using OperatorTable = std::map<std::string_view, Lowering>;

// A family's file lists its operators in a static one of these.
struct OperatorFamily {
  explicit OperatorFamily(OperatorTable (*list)());
};

std::string_view without_domain(std::string_view name);

// Checks an operator against its schema and adds it to a graph. Errors name the operator.
Values lower(const Operator& op, std::vector<std::optional<Value>> inputs, Builder& builder, const Evaluator& evaluate);

}  // namespace opkiln
