// The core of large products: a workgroup multiplies tiles that it has copied to workgroup memory.
#pragma once

#include <functional>

#include "webgpu/shaders/factor.hpp"

namespace opkiln::webgpu {

// The steps in a tile. With 8, an H100 multiplied large matrices a quarter slower.
inline constexpr int tile_depth = 16;

// All are powers of two. Tiles hold quads: the values of four lines at one step.
struct Tiling {
  int down;     // Invocations, at least 4.
  int across;   // At least 8.
  int rows;     // Of each invocation's sums, at least 4.
  int columns;  // Likewise.

  int invocations() const { return down * across; }
  int height() const { return down * rows; }
  int width() const { return across * columns; }

  // Declares `y` and `x`, the place of the invocation `local`. Its quads are y, y + down... by x, x + across...
  std::string place() const;
  // Its rows, and its columns, in a tile that starts at `first`.
  Texts rows_from(std::string_view first) const;
  Texts columns_from(std::string_view first, bool interleaved = false) const;
};

// One side of multiply_tiles.
struct TileSide {
  // WGSL for a quad at one of the tile's steps.
  std::function<std::string(int step, const std::string& quad)> read;
  std::string locate = {};
  std::string fetch = {};  // Loads the tile that starts at the step `fetched`.
  std::string stash = {};  // Writes it to workgroup memory.
  int pitch = 0;           // The quads that each step of its tile needs.
};

// Copies `lines` lines of a matrix from `first` on through the array `tile`. Quads are `interleaved` if their lines are
// a quarter of the tile apart, so that neighbouring invocations read neighbouring elements.
TileSide staged(Shader& shader, const Tiling& tiling, const Matrix& matrix, const std::string& tile, int lines,
                const std::string& first, bool interleaved = false);
void declare_tile(Shader& shader, const std::string& name, int pitch);

// Declares an invocation's sums as zeros, and returns their quads by row.
Block declare_quads(Lines& lines, std::string_view name, const Tiling& tiling, DType lane);
// The same as single values.
Block values_of(const Block& quads);

// Adds the product over the steps from `begin`, a multiple of tile_depth, to `end`. Ends with a barrier.
std::string multiply_tiles(const Tiling& tiling, const TileSide& a, const TileSide& b, const Block& sums, DType lane,
                           const std::string& begin, const std::string& end);

}  // namespace opkiln::webgpu
