// Gives tile kernels blocks of a matrix b that has any strides and any float type.
#pragma once

#include "cpu/products/kernels.hpp"
#include "cpu/products/results.hpp"

namespace opkiln::cpu {

class Panels {
 public:
  enum class Mode {
    packed,    // Copied into panels, which repays itself when many rows of a use them.
    in_place,  // Only where its columns are consecutive.
    dot,       // Only for floats that are consecutive along the depth.
  };

  // Of elements. Words of bytes are int32.
  struct Layout {
    DType dtype;
    std::int64_t row_stride;
    std::int64_t column_stride;
  };

  // For blocks of up to this depth and this many columns.
  Panels(Layout layout, Mode mode, std::int64_t depth, std::int64_t columns, const KernelTable& kernels);

  Mode mode() const { return mode_; }
  TileKernel kernel() const {
    if (mode_ != Mode::packed) return mode_ == Mode::dot ? factor_.dot : factor_.multiply;
    return words_.multiply_panels != nullptr ? words_.multiply_panels : words_.multiply;
  }
  std::size_t workspace_bytes() const { return workspace_.bytes; }

  // Sets the tile's b to the block of its depth and columns that starts at this row and column of a matrix.
  void load(const std::byte* matrix, std::int64_t row, std::int64_t column, std::byte* workspace, Tile& tile) const;
  // The same, packed into panels of the caller's.
  void pack(const std::byte* matrix, std::int64_t row, std::int64_t column, std::byte* workspace, const Tile& tile,
            void* panels, std::int64_t panel_step) const;
  // Sets the tile's b to panels that pack() filled.
  void use(const void* panels, std::int64_t panel_step, Tile& tile) const;

 private:
  const std::byte* at(const std::byte* matrix, std::int64_t row, std::int64_t column) const {
    return matrix + (row * layout_.row_stride + column * layout_.column_stride) * size_;
  }

  Layout layout_;
  Mode mode_;
  std::int64_t size_;
  const KernelTable& kernels_;
  const WordKernels& words_;
  const FactorKernels& factor_;
  std::vector<std::ptrdiff_t> rows_;
  WorkspaceLayout workspace_;
  std::size_t block_ = 0;
  std::size_t turned_ = 0;
};

}  // namespace opkiln::cpu
