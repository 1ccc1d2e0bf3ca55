// What is behind the public handles.
#pragma once

#include "graph/backend.hpp"
#include "runtime/plan_cache.hpp"

namespace opkiln {

struct Plan::State {
  State(std::shared_ptr<Backend> owner, const Graph& graph, std::unique_ptr<Executable> compiled);

  // Checks tensors against the plan's types, and fills in the inputs' bindings and then the outputs'.
  void bind(std::span<const Tensor> input_tensors, std::span<const Tensor> output_tensors, Binding* bindings) const;
  // Whether an output would overwrite an input too early. Throws if two outputs overlap.
  bool overwrites_input(const Binding* input_bindings, const Binding* output_bindings) const;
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

  // A value that the plan was made for, such as Reshape's shape or the count of NonZero.
  struct Assumption {
    std::string name;
    std::size_t input;                // Whose value it is, unless it is computed.
    std::optional<Plan> computation;  // From the same inputs.
    Tensor value;

    // The value for these inputs, on the host. They leave none out.
    Tensor answer(std::span<const Tensor> present) const;
  };
  std::vector<Assumption> assumptions;

  // Plan::run, for inputs that the assumptions are known to hold for.
  std::vector<Tensor> run_assuming(std::span<const Tensor> input_tensors) const;
  void run_assuming(std::span<const Tensor> input_tensors, std::span<const Tensor> output_tensors) const;
};

// Whether two dense host tensors of one type have the same bytes.
bool same_elements(const Tensor& a, const Tensor& b);

struct Device::State {
  explicit State(std::shared_ptr<Backend> owned) : backend(std::move(owned)) {}

  std::shared_ptr<Backend> backend;
  PlanCache plans;
};

// An uninitialised tensor in the back end's own memory, or on the host if it has none.
Tensor allocate_tensor(Backend& backend, TensorType type);

}  // namespace opkiln
