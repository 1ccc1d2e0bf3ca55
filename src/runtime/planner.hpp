// From an operator and its inputs to a plan, through the cache.
#pragma once

#include "runtime/state.hpp"

namespace opkiln {

// `values` has the inputs that are known, by position, and may be shorter than `types`.
Plan plan_for(Device::State& device, const Operator& op, const std::vector<std::optional<TensorType>>& types,
              std::span<const Tensor> values);

}  // namespace opkiln
