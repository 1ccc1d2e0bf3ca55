// A tape is a fused elementwise computation, as data: each back end runs or prints it in its own way.
#pragma once

#include <string>
#include <vector>

#include "core/number.hpp"

namespace opkiln {

// The type that formulas compute in for elements of `dtype`: itself, widened to at least 32 bits.
DType lane_of(DType dtype);

// Whether a GPU has to keep subnormals in a formula's arithmetic, at some cost. The CPU always keeps them.
enum class Subnormals : bool { may_flush, keep };

struct Step {
  enum class Kind {
    load,     // The element of operand number `source` at this position, displaced by arguments[0] if there is one.
    scalar,   // Tape::scalars[source].
    check,    // arguments[0] as an index into an axis of size Tape::scalars[source]. `name` starts the error.
    convert,  // arguments[0] as `dtype`, by the rules of opkiln::convert. One of the two types is a lane type.
    formula,  // The formula `name` of src/formula. Its arguments all have its `dtype`, which is a lane type.
  };

  Kind kind;
  DType dtype;
  int source = 0;
  std::vector<int> arguments = {};  // Earlier steps.
  std::string name = {};
  Subnormals subnormals = Subnormals::may_flush;

  bool operator==(const Step&) const = default;
};

struct Tape {
  std::vector<Step> steps;  // The last one is the result.
  std::vector<Number> scalars;

  DType dtype() const { return steps.back().dtype; }
};

// "float16(sigmoid(float32(x0)))"
std::string to_string(const Tape& tape);

}  // namespace opkiln
