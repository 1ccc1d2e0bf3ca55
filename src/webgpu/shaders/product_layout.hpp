// Which kernel serves a product, and in what shape.
#pragma once

#include "webgpu/shaders/dots.hpp"
#include "webgpu/shaders/product_space.hpp"
#include "webgpu/shaders/tiles.hpp"

namespace opkiln::webgpu {

struct DotsLayout {
  bool swapped;  // Whether the few lines are b's, and the quads a's.
  int few;
  Teams teams;
  int unroll;
};

struct ProductLayout {
  std::variant<Tiling, DotsLayout> kernel;
  // The steps in each part of the depth. Where there are several, each has sums of its own, which are added afterwards.
  std::int64_t part_length;
  double nanoseconds = 0;  // Only of tiles.
};

ProductLayout layout_for(const Space& space, std::int64_t most_parts, const Target& target);
// An estimate for an H100, with the best tiles.
double nanoseconds_in_tiles(const Space& space);
// For adding up parts, which are the steps of b.
DotsLayout layout_for_merging(const Space& space);

}  // namespace opkiln::webgpu
