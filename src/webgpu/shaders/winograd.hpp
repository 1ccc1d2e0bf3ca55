// Convolution by 3 x 3 windows in a quarter of the multiplications: Winograd's F(4 x 4, 3 x 3).
#pragma once

#include "webgpu/shaders/dispatch.hpp"
#include "webgpu/shaders/space.hpp"

namespace opkiln::webgpu {

// Whether it is possible, and likely to be faster than the product itself, whose space this is.
bool suits_winograd(const Product& product, const Space& space, const Target& target);

// winograd.points transforms the weights and the images, a product multiplies them, and winograd.sums transforms back.
void add_winograd(const Product& product, const Space& space, Graph& graph, const Target& target,
                  std::vector<Dispatch>& dispatches);

}  // namespace opkiln::webgpu
