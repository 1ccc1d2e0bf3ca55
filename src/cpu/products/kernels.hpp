// The SIMD kernels of products and windows. They work on words: float32, float64, or four bytes along the depth.
#pragma once

#include "cpu/kernels.hpp"

namespace opkiln::cpu {

// The rows of a that one trip of a kernel takes.
inline constexpr std::int64_t rows_at_once = 6;

// out = a b + addend. Steps count each operand's own elements.
struct Tile {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t depth = 0;

  const void* a = nullptr;  // Consecutive along the depth.
  std::ptrdiff_t a_step = 0;

  // Panel p of row k starts at p * panel_step + b_rows[k]. For a dot kernel, b is consecutive along the depth and
  // `panel_step` lies between its columns.
  const void* b = nullptr;
  const std::ptrdiff_t* b_rows = nullptr;
  std::ptrdiff_t panel_step = 0;

  void* out = nullptr;
  std::ptrdiff_t out_step = 0;

  // Null for none. With a mask of 0, each row has one word.
  Source addend = {};

  // Makes each row use a b of its own, this far after the one before.
  std::ptrdiff_t b_step = 0;
};

using TileKernel = void (*)(const Tile& tile);

// Rows of words that a Stager copies for one tap, from each of several channels. Steps are in words.
struct Strip {
  const void* in;  // The start of the first row that lies inside.
  std::int64_t in_row_step;
  std::int64_t in_channel_step;
  void* out;  // Its rows follow each other, and a vector's room follows them.
  std::int64_t out_channel_step;
  std::int64_t channels;

  // Which outputs along an axis lie inside the input. The others get `fill`.
  struct Span {
    std::int64_t count;
    std::int64_t first_inside;
    std::int64_t end_inside;
  };
  Span rows;
  Span columns;
  std::int64_t start;  // Column j is the input's start + j * stride.
  std::int64_t stride;
  std::uint64_t fill;
};

// Widens rows whose stride is 1 into panels that are `panel_step` words apart.
using PackKernel = void (*)(const Rows& rows, void* panels, std::ptrdiff_t panel_step);

// For one type of b.
struct FactorKernels {
  TileKernel multiply;
  TileKernel dot;  // Not for bytes.
  PackKernel pack;
};

struct WordKernels : FactorKernels {
  std::int64_t lanes;
  std::int64_t panel;  // Columns that one trip takes.
  void (*stage)(const Strip& strip);
  // If there is one, a faster kernel for a b that is packed, and the multiple of rows that suits it.
  TileKernel multiply_panels = nullptr;
  std::int64_t row_unit = 2;
};

// Some consecutive tiles in one row of Winograd's tiles, in each of some channels.
struct TileRun {
  float* planes;
  std::int64_t plane_step;
  std::int64_t channels;
  std::int64_t height;
  std::int64_t width;
  // The first tile's corner, which may lie outside the plane.
  std::int64_t y;
  std::int64_t x;
  std::int64_t tiles;

  // [point, tile, channel], with room for whole vectors of channels.
  float* points;
  std::int64_t point_step;
  std::int64_t tile_step;
};
inline constexpr std::int64_t longest_tile_run = 16;

// Winograd's transforms for 3 x 3 windows.
struct WinogradKernels {
  void (*to_points)(const TileRun& run);
  // Adds a word of `bias`, if there is one, to each channel. Returns whether every result is finite.
  bool (*from_points)(const TileRun& run, const Source& bias);
};

// Some rows of outputs in each of some consecutive planes, whose windows are read where they lie.
struct PlaneRows {
  // Row 0 of the first plane. The rows that windows reach may be read up to plane_margin past either end.
  const float* in;
  std::int64_t in_plane_step;
  std::int64_t in_height;
  std::int64_t in_width;
  const float* outside;  // Stands for a row above or below the plane, and has the same margins.
  std::int64_t y;        // Of the first output's first tap.
  std::int64_t x;
  std::int64_t window_width;

  std::int64_t planes;
  const float* weights;  // Of each plane.
  Source addend;         // A word for each plane, or null.

  float* out;
  std::int64_t out_plane_step;
  std::int64_t rows;
  std::int64_t width;
};
inline constexpr std::int64_t plane_margin = 64;
inline constexpr std::int64_t plane_rows_at_once = 7;

// Returns false, with its outputs unfinished, if a maximum may have met a NaN.
using PlaneKernel = bool (*)(const PlaneRows& rows);
enum class PlaneFold { weighted_sum, sum, maximum };

struct ProductKernels {
  WordKernels singles;
  WordKernels doubles;
  WordKernels bytes;  // a is int8 and b uint8.
  FactorKernels float16;
  FactorKernels bfloat16;
  // The largest down each column of b, or NaN. It ignores a.
  TileKernel maximum;
  // sums[j] -= x * xs[j] + y * ys[j]
  void (*recentre)(std::int32_t* sums, std::size_t count, std::int32_t x, const std::int32_t* xs, std::int32_t y,
                   const std::int32_t* ys);
  WinogradKernels winograd[2];  // For tiles of 2 x 2 and of 4 x 4.

  // Null unless there is a kernel for windows of this height with this stride both ways.
  PlaneKernel (*plane_kernel)(PlaneFold fold, std::int64_t height, std::int64_t stride);

  const FactorKernels& for_factor(DType b) const {
    return b == DType::float16 ? float16 : b == DType::bfloat16 ? bfloat16 : for_sums(b);
  }
  const WordKernels& for_sums(DType sums) const {
    return sums == DType::float32 ? singles : sums == DType::float64 ? doubles : bytes;
  }
};

}  // namespace opkiln::cpu
