#pragma once

#include <functional>

#include "webgpu/shaders/access.hpp"

namespace opkiln::webgpu {

// How a run of consecutive positions lies in the rows along the last axis.
enum class Fit {
  vectors,   // In one row, from a multiple of its length on.
  ragged,    // In one row or two.
  elements,  // Anywhere: each position is found by itself.
};

// Writes the WGSL that loads the operands of some elements, for runs of `width` consecutive positions.
class Loader {
 public:
  // Binds what the positions in `range` read, and declares the tape as the function `name`.
  Loader(Shader& shader, std::string name, const Elements& elements, Range range, int width, Fit fit,
         const std::function<bool(const Operand&)>& wanted = nullptr);

  // The positions from `vector` * width on. Its variables' names start with `name`.
  struct Run {
    Lines& lines;
    std::string name;
    std::string vector;
    std::vector<Texts> coordinates = {};
    Texts next_row = {};
  };

  // The tape's argument for an operand, at each of the run's positions.
  Texts load(std::size_t operand, Run& run);

  // The coordinates of the run's i-th position.
  const Texts& coordinates(Run& run, int i);
  const Indexer& indexer() const { return indexer_; }

 private:
  bool loads_as_vector(const Operand& operand) const;
  const Texts& next_row(Run& run);

  Shader& shader_;
  std::string name_;
  const Elements& elements_;
  int width_;
  Fit fit_;
  Indexer indexer_;
  std::vector<Storage> inputs_;
};

// The offsets that an operand has at a range of positions.
Extent extent_of(const Elements& elements, const Operand& operand, Range range);

// Calls the tape function `name` on each of `count` positions, where columns[k] has argument k for each, and returns
// the variables that hold the results. `conditions` says for each position whether it exists.
Texts apply_tape(Shader& shader, Lines& lines, const std::string& name, const Elements& elements,
                 const std::vector<Texts>& columns, const Texts& conditions);

}  // namespace opkiln::webgpu
