// A product or a convolution as matrices whose rows, columns and depth may each have several axes.
#pragma once

#include "webgpu/shaders/factor.hpp"

namespace opkiln::webgpu {

// The groups of a product's space after the batch.
inline constexpr int row_group = 1;
inline constexpr int column_group = 2;
inline constexpr int depth_group = 3;

// Its operands are the matrices "a" and "b", "sums", and the coordinate "step" along the depth.
Space space_of(const Product& product);

inline Matrix left_of(const Space& space) { return {space, "a", row_group, depth_group}; }
inline Matrix right_of(const Space& space) { return {space, "b", column_group, depth_group}; }

}  // namespace opkiln::webgpu
