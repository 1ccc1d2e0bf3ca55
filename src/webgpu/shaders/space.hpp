// The index space of a product, a window or attention: groups of axes, and the operands that are strided over them.
#pragma once

#include "graph/matrices.hpp"
#include "webgpu/shaders/access.hpp"

namespace opkiln::webgpu {

// A shader counts along each group as if it were one axis. So the images of a batch can be further columns of one
// product, and the taps of a window further steps of its depth.
class Space {
 public:
  // An operand's `bounds` are the offsets that exist. One over the counting buffer is just a number at each position.
  using Operands = std::vector<std::pair<std::string, Operand>>;

  // Axis i of the shape and of the strides belongs to group_of[i], which is less than `groups`.
  Space(const Shape& shape, const std::vector<int>& group_of, int groups, const Operands& operands);

  std::int64_t size(int group) const;
  bool has(std::string_view name) const { return std::ranges::count(names_, name) > 0; }
  const Operand& operand(std::string_view name) const;
  Extent extent(std::string_view name) const;
  Range range(std::string_view name) const { return {extent(name).low, extent(name).high + 1}; }
  // Along the group's last axis.
  std::int64_t stride(std::string_view name, int group) const { return operand(name).strides[starts_[group + 1] - 1]; }
  // Whether each `width` positions along the group are consecutive in the operand, from a multiple of `width` on.
  bool has_runs(std::string_view name, int group, int width) const;

  // WGSL for what a position along the group adds to the operand's offset.
  std::string offset(Shader& shader, const std::string& name, int group, std::string_view position) const;

  // Pieces in which each operand fits one binding, cut only along these groups. Refuses if there are none.
  std::vector<Space> pieces(const std::vector<int>& groups, const Target& target) const;

 private:
  Shape piece_shape(const std::vector<int>& groups, const Target& target) const;

  Elements elements_;  // With no tape, and each group's axes together.
  Texts names_;
  std::vector<std::size_t> starts_;  // Of each group's axes, and then their number.
};

// The first group of every space: each of its positions is a problem of its own.
inline constexpr int batch_group = 0;

// The offsets that an operand has over a shape of any rank, whatever its bounds.
Extent reach_of(const Shape& shape, const Operand& operand);

inline Operand counter(Shape strides, std::int64_t start = 0) {
  return {counting_buffer, DType::uint32, start, std::move(strides)};
}

// Where a window's axes of outputs, and its axes of taps, start among those of a shape.
struct WindowAxes {
  const opkiln::Window& window;
  std::size_t rank;
  std::size_t outputs;
  std::size_t taps;

  // Where each tap lies along one axis of the input, which its bounds are.
  Operand coordinate(int axis) const;
  // The taps of dense planes, which have a stride only for the other axes so far.
  Operand taps_of(Operand planes, const Shape& shape) const;
};

}  // namespace opkiln::webgpu
