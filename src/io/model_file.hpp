// ONNX models of one node.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "opkiln/operator.hpp"

namespace opkiln::io {

struct NodeModel {
  struct GraphInput {
    std::string name;
    DType dtype;
    std::optional<Shape> shape;  // Absent unless every dimension is a number.
  };

  Operator op;
  // The values that the node reads and writes, by position. An empty name is an optional one that is left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;

  // What a caller supplies and receives, in the graph's order. Initializers are not among the inputs.
  std::vector<GraphInput> graph_inputs;
  std::vector<std::string> graph_outputs;
  std::map<std::string, Tensor> initializers;
};

// Each input of the node is a graph input or an initializer, and each graph output is an output of the node. Throws
// Error, of Kind::unsupported for more nodes, values that are not tensors, subgraphs and external data.
NodeModel load_node_model(const std::filesystem::path& path);

}  // namespace opkiln::io
