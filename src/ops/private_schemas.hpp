#pragma once

#include "opkiln/operator.hpp"

namespace opkiln {

// Operators of the ai.onnx domain that libonnx lacks, each with one version. They stay out of its registry, which
// Python's onnx package may share.
const std::vector<Schema>& private_schemas();

}  // namespace opkiln
