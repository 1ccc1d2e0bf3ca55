// WORK on the command line: a one-node model, a case file, or an operator with shapes.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "check/case.hpp"

namespace opkiln::cli {

// In place of a file or a shape, leaves an optional input out.
inline constexpr std::string_view left_out = "-";

struct OperatorOptions {
  std::vector<std::string> attributes;  // "name=value"
  int opset = 0;
};

// Reads each attribute as the type that the schema gives it.
Operator operator_from(const std::string& name, const OperatorOptions& options);

struct WorkOptions {
  std::string work;
  OperatorOptions op;
  std::vector<std::string> shapes;     // "32x256x56x56", one for each input.
  std::vector<std::string> dtypes;     // None for float32, one for all inputs, or one for each.
  std::vector<std::string> constants;  // The formal names of the inputs that are weights.
  std::string default_op;              // For a case file that names no operator.
  std::string filter;                  // Part of the names of the cases to take.
};

// One operator call.
struct Job {
  Operator op;
  std::vector<std::optional<TensorType>> types;  // By position; none for an input that is left out.
  std::vector<Tensor> values;                    // Likewise; none unless a case or an initializer gives the elements.
  std::set<std::size_t> constants = {};          // The positions of the weights, which kernels may pack once.
};

struct Work {
  std::string name;
  std::function<Job()> load;  // Throws Error. A case's tensors are made only now.
};

// One item for an operator or a model, and one for each case of a file. Never empty.
std::vector<Work> read_work(const WorkOptions& options);

}  // namespace opkiln::cli
