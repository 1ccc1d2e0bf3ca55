// The loader of every product's operands: any strides, image patches, short floats, and bytes with zero points.
#pragma once

#include "webgpu/shaders/space.hpp"

namespace opkiln::webgpu {

// WGSL for the values of a small matrix.
using Block = std::vector<Texts>;

// An operand of a space as a matrix of lines, which are a's rows or b's columns, by steps along the depth.
struct Matrix {
  const Space& space;
  std::string name;
  int lines;  // A group, as the next is.
  int depth;

  // The space may have these beside it: what is subtracted from each element, and for each axis of a window a
  // coordinate, outside whose bounds the element counts as 0.
  std::string zero() const { return name + "_zero"; }
  std::string guard(int axis) const { return name + "_guard" + std::to_string(axis); }
  Texts guards() const;

  // Of its values, and of the sums.
  DType lane() const { return is_float(space.operand(name).dtype) ? DType::float32 : DType::int32; }
  // Whether `width` elements along a group are read as one vector.
  bool has_vectors(int group, int width) const;
  // Whether its steps lie closer in memory than its lines.
  bool runs_along_depth() const;
};

// Reads blocks of a matrix, in the problem whose number is the WGSL variable `batch`.
class FactorReader {
 public:
  // Blocks will have `steps` steps. With `quads`, they will have four consecutive lines from a multiple of 4 on.
  FactorReader(Shader& shader, Matrix matrix, int steps, bool quads);

  // What has to be known of a line.
  struct Line {
    std::string offset;
    std::string zero;
    Texts coordinates;
  };

  // Finds lines once, for many reads. One past the last stands for some other.
  std::vector<Line> locate(Lines& code, const std::string& prefix, const Texts& positions);

  // Adds the loads of a block from step `first` on, and returns its values by line and step. No value is touched until
  // those are used, so the loads can be under way meanwhile. Steps from `end` on are 0, if it is given.
  Block read(Lines& code, const std::string& prefix, const std::vector<Line>& lines, const std::string& first,
             const std::string& end);

 private:
  std::string start_of(const std::string& name, std::int64_t first, const std::string& line);

  Shader& shader_;
  Matrix matrix_;
  int steps_;
  int line_width_;  // Elements in one load, as the next is.
  int step_width_;
  Storage storage_;
  Storage zeros_;
};

// Statements that are all `let`, as those that declare variables instead, and as those that assign to them again.
std::string as_variables(std::string_view lets);
std::string as_assignments(std::string_view lets);

// `count` positions from `first` on, `step` apart.
Texts positions_from(std::string_view first, int count, int step = 1);

// The four values from `first` on as one vector, and a vector's values.
std::string quad_of(const Texts& values, int first = 0);
Texts values_of(const std::string& quad);
Block transposed(const Block& block);

// The statement that adds a value times a quad to a quad of sums.
std::string multiply_add(const std::string& sums, const std::string& value, const std::string& quad, DType lane);

}  // namespace opkiln::webgpu
