#include "cpu/products/panels.hpp"

#include <bit>

namespace opkiln::cpu {

Panels::Panels(Layout layout, Mode mode, std::int64_t depth, std::int64_t columns, const KernelTable& kernels)
    : layout_(layout),
      mode_(mode),
      size_(static_cast<std::int64_t>(size_of(layout.dtype))),
      kernels_(kernels),
      words_(kernels.products->for_sums(lane_of(layout.dtype))),
      factor_(kernels.products->for_factor(layout.dtype)) {
  const DType lane = lane_of(layout.dtype);
  if (mode == Mode::packed) block_ = workspace_.add(size_of(lane, depth * round_up(columns, words_.panel)));
  if (mode == Mode::packed && layout.column_stride != 1)
    turned_ = workspace_.add(depth * words_.panel * size_ + gather_overrun);
  for (std::int64_t k = 0; mode != Mode::dot && k < depth; ++k)
    rows_.push_back(k * (mode == Mode::packed ? words_.panel : layout.row_stride));
}

void Panels::use(const void* panels, std::int64_t panel_step, Tile& tile) const {
  tile.b = panels;
  tile.b_rows = rows_.data();
  tile.panel_step = panel_step;
}

void Panels::load(const std::byte* matrix, std::int64_t row, std::int64_t column, std::byte* workspace,
                  Tile& tile) const {
  const auto depth = static_cast<std::int64_t>(tile.depth);
  std::byte* const block = workspace + block_;
  if (mode_ == Mode::packed) {
    pack(matrix, row, column, workspace, tile, block, depth * words_.panel);
    return use(block, depth * words_.panel, tile);
  }
  use(at(matrix, row, column), mode_ == Mode::dot ? layout_.column_stride : words_.panel, tile);
}

void Panels::pack(const std::byte* matrix, std::int64_t row, std::int64_t column, std::byte* workspace,
                  const Tile& tile, void* panels, std::int64_t panel_step) const {
  Rows block{at(matrix, row, column), tile.depth, tile.columns, layout_.row_stride, layout_.column_stride};
  if (layout_.column_stride == 1) return factor_.pack(block, panels, panel_step);
  // Other layouts are first turned into rows, a panel at a time.
  std::byte* const turned = workspace + turned_;
  auto* out = static_cast<std::byte*>(panels);
  for (std::size_t done = 0; done < tile.columns;
       done += words_.panel, out += size_of(lane_of(layout_.dtype), panel_step)) {
    block.data = at(matrix, row, column + static_cast<std::int64_t>(done));
    block.length = std::min<std::size_t>(words_.panel, tile.columns - done);
    const auto length = static_cast<std::ptrdiff_t>(block.length);
    const TransposeFunction transpose = kernels_.transposes[std::countr_zero(size_of(layout_.dtype))];
    if (layout_.row_stride == 1 && size_ > 2) {
      transpose(block, out, words_.panel, false);
      continue;
    }
    layout_.row_stride == 1 ? transpose(block, turned, length, false) : kernels_.gather(layout_.dtype)(block, turned);
    factor_.pack({turned, block.count, block.length, length, 1}, out, panel_step);
  }
}

}  // namespace opkiln::cpu
