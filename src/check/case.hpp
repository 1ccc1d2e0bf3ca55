// A test case, wherever it came from: one operator call and what it should give.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "opkiln/operator.hpp"

namespace opkiln::check {

// An element passes if it equals the expected one, or |got - expected| <= absolute + relative * |expected|.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
  bool allow_nan = false;  // Whether NaN matches NaN.
};

struct Case {
  struct Input {
    std::string name;
    Tensor tensor;  // None for an optional input that is left out.
  };

  struct Output {
    std::string name;
    std::size_t position = 0;  // Among the operator's outputs.
    TensorType type;
    Tensor expected;  // None where the reference back end is to supply it.
    Tolerance tolerance;
  };

  Operator op;
  std::vector<Input> inputs;    // By ONNX position.
  std::vector<Output> outputs;  // Those that are judged, in ONNX's order.
  bool skip_gpu = false;        // Wrong values from WebGPU count as unsupported.

  std::vector<Tensor> input_tensors() const {
    std::vector<Tensor> tensors;
    tensors.reserve(inputs.size());
    for (const Input& input : inputs) tensors.push_back(input.tensor);
    return tensors;
  }
};

using Warnings = std::vector<std::string>;

// The cases of one file or backend-test folder. Each is loaded on its own, so that a malformed case spoils no other
// and only one case's tensors are in memory at a time.
struct Suite {
  struct Entry {
    std::string name;
    std::function<Case(Warnings&)> load;  // Throws Error, naming the key or the file at fault.
  };

  std::string name;
  std::vector<Entry> cases;
};

}  // namespace opkiln::check
