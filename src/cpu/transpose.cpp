// Copies whose input is consecutive along another axis than the output is. They go tile by tile, so that both sides use
// whole cache lines.
#include <algorithm>
#include <bit>
#include <utility>

#include "core/error.hpp"
#include "cpu/kernel.hpp"

namespace opkiln::cpu {
namespace {

class TransposeKernel : public Kernel {
 public:
  TransposeKernel(const Map& map, std::size_t axis, const Machine& machine)
      : machine_(machine),
        from_(map.elements.operands[0]),
        to_(map.destination),
        planes_(map.elements.shape),
        size_(static_cast<std::int64_t>(size_of(to_.dtype))),
        rows_(std::exchange(planes_[axis], 1)),
        columns_(std::exchange(planes_.back(), 1)),
        row_stride_(to_.strides[axis]),
        // 16 KiB, as near to square as the shape allows.
        tile_columns_(std::min(columns_, std::max(256 / size_, 16384 / size_ / rows_ / 16 * 16))),
        tile_rows_(std::min(rows_, std::max<std::int64_t>(16384 / size_ / tile_columns_ / 16 * 16, 16))),
        across_(ceil_div(columns_, tile_columns_)),
        down_(ceil_div(rows_, tile_rows_)),
        tiles_(element_count(planes_) * down_ * across_),
        grain_(ceil_div(thread_grain / 2, tile_rows_ * tile_columns_)),
        stream_(should_stream({{&map}}, machine) && tile_columns_ * size_ >= 256),
        transpose_(machine.kernels.transposes[std::countr_zero(size_of(to_.dtype))]) {}

  void run(Addresses addresses, const Binding* /*inputs*/) const override {
    machine_.threads.run(tiles_, grain_, [&](std::int64_t tile, std::int64_t end) {
      std::byte* const staging = stream_ ? thread_workspace(tile_rows_ * tile_columns_ * size_) : nullptr;
      for (; tile < end; ++tile) {
        // Successive tiles go along the input's rows if the output streams. Otherwise threads keep to their own pages
        // of it.
        const std::int64_t plane = tile / (down_ * across_);
        const std::int64_t row = (stream_ ? tile % down_ : tile / across_ % down_) * tile_rows_;
        const std::int64_t column = (stream_ ? tile / down_ % across_ : tile % across_) * tile_columns_;
        const std::int64_t rows = std::min(tile_rows_, rows_ - row);
        const std::int64_t columns = std::min(tile_columns_, columns_ - column);
        const std::int64_t source =
            from_.offset + offset_at(planes_, from_.strides, plane) + row + column * from_.strides.back();
        const Rows input{addresses[from_.buffer] + source * size_, static_cast<std::size_t>(rows),
                         static_cast<std::size_t>(columns), 1, from_.strides.back()};
        std::byte* const out =
            addresses[to_.buffer] +
            (to_.offset + offset_at(planes_, to_.strides, plane) + row * row_stride_ + column) * size_;
        transpose_(input, stream_ ? staging : out, stream_ ? columns : row_stride_, stream_);
        if (stream_)
          machine_.kernels.copy(to_.dtype)({staging, input.count, input.length, columns, 1}, {out, row_stride_, true});
      }
      if (stream_) machine_.kernels.finish_streaming();
    });
  }

  Explanation::Kernel explain() const override {
    return {.variant = "map.tiles",
            .launch = fmt::format("threads: {}, tiles: {} of {} x {}", machine_.threads.threads_for(tiles_, grain_),
                                  tiles_, tile_rows_, tile_columns_)};
  }

 private:
  Machine machine_;
  Operand from_;
  Operand to_;
  Shape planes_;  // The shape without the two axes.
  std::int64_t size_;
  std::int64_t rows_;  // Of a plane of the output.
  std::int64_t columns_;
  std::int64_t row_stride_;
  std::int64_t tile_columns_;
  std::int64_t tile_rows_;
  std::int64_t across_;
  std::int64_t down_;
  std::int64_t tiles_;
  std::int64_t grain_;
  bool stream_;
  TransposeFunction transpose_;
};

}  // namespace

std::optional<std::size_t> transposed_axis(const Map& map) {
  const Elements& elements = map.elements;
  if (elements.tape.steps.size() != 1 || elements.operands.empty() || !elements.operands[0].is_plain()) return {};
  const Shape& strides = elements.operands[0].strides;
  const std::size_t axis = std::ranges::find(strides, 1) - strides.begin();
  if (axis + 1 >= strides.size() || strides.back() == 0 || map.destination.strides.back() != 1) return {};
  return axis;
}

std::unique_ptr<Kernel> compile_transposition(const Map& map, const Machine& machine) {
  return std::make_unique<TransposeKernel>(map, transposed_axis(map).value(), machine);
}

}  // namespace opkiln::cpu
