// Copies the part of some images that a block of outputs needs, so that each tap of the window is one run of
// consecutive words. Taps share a strip where they can, so a 3 x 3 window takes three copies and not nine, and the
// copies stay in cache.
#pragma once

#include "cpu/products/kernels.hpp"
#include "graph/window.hpp"

namespace opkiln::cpu {

class Stager {
 public:
  // A block lies within one segment of this many outputs: a plane, or a row if those are long.
  static std::int64_t segment_of(const Window& window);

  // For a window over three axes, and blocks of up to this many outputs.
  Stager(const Window& window, std::int64_t block, const WordKernels& kernels, std::int64_t word_bytes);

  // The words that each channel takes.
  std::int64_t channel_step() const { return channel_step_; }
  // Where each tap of each of this many channels starts, from what stage() returns.
  std::vector<std::ptrdiff_t> offsets(std::int64_t channels) const;

  struct Images {
    const std::byte* data;
    std::int64_t channels;
    std::int64_t channel_step;
    std::uint64_t fill;  // The word for taps that lie outside.
  };
  const std::byte* stage(const Images& images, std::int64_t first, std::int64_t count, std::byte* workspace) const;

 private:
  // The strips along one axis. Each has an element for every output, and `halo` more.
  struct Axis {
    // Taps share strips if that takes less room for this many outputs. With 0, they never do.
    Axis(const Window& window, int axis, std::int64_t outputs);

    std::vector<std::int64_t> starts;                         // In the input, for output 0.
    std::vector<std::pair<std::int64_t, std::int64_t>> taps;  // Each one's strip, and its place in that.
    std::int64_t halo = 0;
  };

  Window window_;
  const WordKernels& kernels_;
  std::int64_t word_;
  bool in_one_row_;
  std::int64_t rows_;  // Of outputs, at most.
  Axis z_;
  Axis y_;
  Axis x_;
  std::int64_t pitch_;
  std::int64_t strip_step_;
  std::int64_t channel_step_;
};

}  // namespace opkiln::cpu
