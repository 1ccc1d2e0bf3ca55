// What is behind the public handles.
#pragma once

#include "graph/backend.hpp"
#include "runtime/plan_cache.hpp"

namespace opkiln {

struct Plan::State {
  State(std::shared_ptr<Backend> owner, const Graph& graph, std::unique_ptr<Executable> compiled);

  // Runs on memory that is known to have the plan's types. Overlaps are still handled.
  void run(const Binding* input_bindings, const Binding* output_bindings) const;

  std::shared_ptr<Backend> backend;  // Outlives the executable, which refers to it.
  std::unique_ptr<Executable> executable;
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;

  // The bytes that each tensor covers, from its first element. Empty if it has no element.
  struct Span {
    std::int64_t begin = 0;
    std::int64_t end = 0;
  };
  std::vector<Span> input_spans;
  std::vector<Span> output_spans;
  std::vector<bool> in_place;  // At output * inputs.size() + input.

  std::size_t constant_bytes = 0;
};

struct Device::State {
  explicit State(std::shared_ptr<Backend> owned) : backend(std::move(owned)) {}

  std::shared_ptr<Backend> backend;
  PlanCache plans;
};

// An uninitialised tensor in the back end's own memory, or on the host if it has none.
Tensor allocate_tensor(Backend& backend, TensorType type);

}  // namespace opkiln
