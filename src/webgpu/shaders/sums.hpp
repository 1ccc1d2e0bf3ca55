// What becomes of the results of a product, a window or attention: their epilogue, and their stores.
#pragma once

#include <functional>

#include "webgpu/shaders/factor.hpp"

namespace opkiln::webgpu {

// The operand that the sums end up in, without strides.
Operand destination_of(const Sums& sums);

// Declares `name`(position, x0, x1...), which evaluates elements at `width` positions from a multiple of that on. It is
// given the values of the `local` buffer there, and returns an array of raw results.
void declare_fused(Shader& shader, const std::string& name, const Elements& elements, int local, DType lane,
                   Range positions, int width);

// Declares store_sums(position, x0, x1...), which finishes and stores `width` sums from a multiple of that on.
void declare_sums(Shader& shader, const Sums& sums, Range positions, int width);

// Calls store_sums for those of a block that exist. The space's operand "sums" has their positions, to which `shift` is
// added. Each `width` columns are consecutive.
std::string store_block(Shader& shader, const Space& space, int row_group, int column_group, const Texts& rows,
                        const Texts& columns, const Block& block, int width, std::string_view shift = "0u");

// Makes the dispatches that leave their results in the sums that they are given.
using SumsGenerator = std::function<std::vector<Dispatch>(const Sums&)>;

// Adds those dispatches with the epilogue in them if that can be bound, and otherwise followed by a map.
void add_with_epilogue(const Sums& sums, const SumsGenerator& generate, Graph& graph, const Target& target,
                       std::vector<Dispatch>& dispatches);
// The second way.
void add_before_epilogue(const Sums& sums, const SumsGenerator& generate, Graph& graph, const Target& target,
                         std::vector<Dispatch>& dispatches);

}  // namespace opkiln::webgpu
