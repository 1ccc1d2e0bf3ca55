#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "opkiln/tensor.hpp"

namespace opkiln {

// What a plan does when it runs.
struct Explanation {
  struct Kernel {
    std::string variant;  // "map.vectors"
    std::string work;     // The fused formulas with their operands.
    std::string launch;   // How the work is divided among threads or workgroups.
    std::string shader;   // WGSL, on WebGPU.
  };

  std::vector<Kernel> kernels;
  std::size_t scratch_bytes = 0;   // Borrowed from the device's pool during a run.
  std::size_t constant_bytes = 0;  // Held by the plan.
};

// Work compiled for one device and fixed input types. Immutable: any number of threads may run it at once.
class Plan {
 public:
  struct State;
  explicit Plan(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  // Without the optional inputs that were left out.
  const std::vector<TensorType>& input_types() const;
  const std::vector<TensorType>& output_types() const;

  // Runs with outputs from the pool. They are on the GPU if any input is, and otherwise on the host.
  std::vector<Tensor> run(std::span<const Tensor> inputs) const;

  // Runs into the caller's dense tensors, which may overlap the inputs. Host outputs are complete on return; for GPU
  // outputs the work is queued, and later calls on the device see its results.
  void run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const;

  Explanation explain() const;

  const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

}  // namespace opkiln
