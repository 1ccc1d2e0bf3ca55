// WGSL for finding elements in storage buffers and moving them in and out of words.
#pragma once

#include <span>

#include "webgpu/shaders/shader.hpp"

namespace opkiln::webgpu {

// From `first` up to, but not including, `end`.
struct Range {
  std::int64_t first;
  std::int64_t end;

  std::int64_t size() const { return end - first; }
};

using Texts = std::vector<std::string>;

// Statements under construction.
class Lines {
 public:
  // Adds "let name = expression;" and returns the name.
  std::string let(std::string name, std::string_view expression);
  void add(std::string_view line) { (text_ += line) += '\n'; }
  const std::string& text() const { return text_; }
  std::string indented() const;

 private:
  std::string text_;
};

// A run of the axes of some elements, for turning row-major positions along them into operands' offsets.
class Indexer {
 public:
  // Its uniforms' names start with `name`.
  Indexer(Shader& shader, std::string name, const Elements& elements, std::size_t first_axis, std::size_t end_axis)
      : shader_(shader), name_(std::move(name)), elements_(elements), first_(first_axis), end_(end_axis) {}

  // The coordinates of a position, as variables whose names start with `prefix`.
  Texts coordinates(Lines& lines, std::string_view prefix, std::string position) const;
  // The coordinates that follow these. Only the first `coordinates.size()` axes are counted.
  Texts next(Lines& lines, std::string_view prefix, const Texts& coordinates) const;

  // What the coordinates add to an operand's offset: "" or " + ...".
  std::string terms(const Operand& operand, const Texts& coordinates) const;

  std::string dimension(std::size_t axis) const;

 private:
  std::string quotient(std::string_view position, std::size_t axis) const;

  Shader& shader_;
  std::string name_;
  const Elements& elements_;
  std::size_t first_;
  std::size_t end_;
};

// Bounds what the row-major positions in a range, along a run of axes, add to an operand's offset.
Extent extent_along(const Elements& elements, const Operand& operand, std::size_t first_axis, std::size_t end_axis,
                    Range positions);

// Whether each row of an operand is consecutive and starts at a multiple of `width`.
bool has_aligned_rows(const Operand& operand, int width);

// Binds the `extent` of an operand. One that is displaced is bound whole, in as many windows as it takes, behind a
// function `name` that loads from it; like the counting buffer, it then has a Storage with no memory.
Storage bind_operand(Shader& shader, const std::string& name, const Operand& operand, Extent extent, int width);

// The raw element at `index` from the start of a binding that was bound with width 1.
std::string load_element(Lines& lines, const std::string& name, const Storage& storage, std::string_view index);

// The raw elements from index `vector` * `width` on, in a binding that was bound with that width.
Texts load_vector(Lines& lines, const std::string& name, const Storage& storage, std::string_view vector, int width);

// The `width` raw elements from `index` on, which is a multiple of that. Only the loads are added to the lines: nothing
// waits for them until an element is used.
Texts load_lazily(Lines& lines, const std::string& name, const Storage& storage, std::string_view index, int width);

// Binds a range of a dense buffer for store_vector.
Storage bind_output(Shader& shader, const std::string& name, int buffer, DType dtype, Range elements, int width);

// Stores raw elements from index `vector` * their number on. Those past the range may be written too, into the
// buffer's padding, unless the target is loose.
void store_vector(Lines& lines, const Shader& shader, const Storage& storage, std::string_view vector,
                  const Texts& elements);

// Binds an extent for store_exactly, `width` elements at a time: whole words, or else one element.
Storage bind_destination(Shader& shader, const std::string& name, int buffer, DType dtype, Extent extent, int width);
// As store_vector, but changes no other element, even of the same word.
void store_exactly(Lines& lines, const Storage& storage, std::string_view vector, const Texts& elements);

[[noreturn]] void fail_to_fit(const Target& target, std::int64_t bytes);

}  // namespace opkiln::webgpu
