#include "cpu/products/stager.hpp"

#include <numeric>

namespace opkiln::cpu {
namespace {

constexpr std::int64_t shortest_lone_row = 256;
// The most words that the columns of a window may take when each has a strip of its own.
constexpr std::int64_t most_words = 1 << 18;

// Which of `count` elements from `start` on, `stride` apart, lie within `size`.
Strip::Span span_of(std::int64_t start, std::int64_t stride, std::int64_t count, std::int64_t size) {
  const std::int64_t first = std::min(start >= 0 ? 0 : ceil_div(-start, stride), count);
  return {count, first, std::clamp(start >= size ? 0 : ceil_div(size - start, stride), first, count)};
}

}  // namespace

Stager::Axis::Axis(const Window& window, int axis, std::int64_t outputs) {
  const std::int64_t stride = window.strides[axis];
  const std::int64_t dilation = window.dilations[axis];
  const std::int64_t count = window.kernel[axis];
  // Taps that are this many apart lie a whole number of strides apart.
  std::int64_t period = std::min(stride / std::gcd(stride, dilation), count);
  const auto shift_of = [&](std::int64_t tap) { return tap / period * period * dilation / stride; };
  if (period * (outputs + shift_of(count - 1)) > count * outputs || outputs == 0) period = count;
  halo = shift_of(count - 1);
  for (std::int64_t tap = 0; tap < count; ++tap) {
    if (tap < period) starts.push_back(tap * dilation - window.pads[axis]);
    taps.emplace_back(tap % period, shift_of(tap));
  }
}

std::int64_t Stager::segment_of(const Window& window) {
  const std::int64_t width = window.output[2];
  const bool by_rows = width >= shortest_lone_row || window.taps() > most_words / width;
  return by_rows ? width : width * window.output[1];
}

Stager::Stager(const Window& window, std::int64_t block, const WordKernels& kernels, std::int64_t word_bytes)
    : window_(window),
      kernels_(kernels),
      word_(word_bytes),
      in_one_row_(segment_of(window) == window.output[2]),
      rows_(in_one_row_ ? 1 : std::min(ceil_div(block - 1, window.output[2]) + 1, window.output[1])),
      z_(window, 0, 0),
      y_(window, 1, in_one_row_ ? 0 : rows_),
      // With several rows, a halo would put gaps between their outputs.
      x_(window, 2, in_one_row_ ? block : 0),
      pitch_(in_one_row_ ? block + x_.halo : window.output[2]),
      strip_step_(round_up((rows_ + y_.halo) * pitch_, kernels.lanes) + kernels.lanes),
      channel_step_(std::ssize(z_.starts) * std::ssize(y_.starts) * std::ssize(x_.starts) * strip_step_) {}

std::vector<std::ptrdiff_t> Stager::offsets(std::int64_t channels) const {
  std::vector<std::ptrdiff_t> all;
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    for (const auto& z : z_.taps) {
      for (const auto& [y_strip, y_shift] : y_.taps) {
        for (const auto& [x_strip, x_shift] : x_.taps) {
          const std::int64_t strip = (z.first * std::ssize(y_.starts) + y_strip) * std::ssize(x_.starts) + x_strip;
          all.push_back(channel * channel_step_ + strip * strip_step_ + y_shift * pitch_ + x_shift);
        }
      }
    }
  }
  return all;
}

const std::byte* Stager::stage(const Images& images, std::int64_t first, std::int64_t count,
                               std::byte* workspace) const {
  const Window& w = window_;
  const std::int64_t line = first / w.output[2];
  const std::int64_t column = first - line * w.output[2];
  const std::int64_t rows = in_one_row_ ? 1 : ceil_div(column + count, w.output[2]) + y_.halo;
  Strip strip{};
  strip.in_row_step = w.strides[1] * w.input[2];
  strip.in_channel_step = images.channel_step;
  strip.out_channel_step = channel_step_;
  strip.channels = images.channels;
  strip.stride = w.strides[2];
  strip.fill = images.fill;
  std::byte* out = workspace;
  for (const std::int64_t z_start : z_.starts) {
    const std::int64_t z = z_start + line / w.output[1] * w.strides[0];
    for (const std::int64_t y_start : y_.starts) {
      const std::int64_t y = y_start + line % w.output[1] * w.strides[1];
      strip.rows = span_of(y, w.strides[1], rows, z >= 0 && z < w.input[0] ? w.input[1] : 0);
      const bool inside = strip.rows.first_inside < strip.rows.end_inside;
      const std::int64_t row = inside ? z * w.input[1] + y + strip.rows.first_inside * w.strides[1] : 0;
      strip.in = images.data + row * w.input[2] * word_;
      for (const std::int64_t x_start : x_.starts) {
        strip.start = x_start + (in_one_row_ ? column * w.strides[2] : 0);
        strip.columns = span_of(strip.start, w.strides[2], in_one_row_ ? count + x_.halo : pitch_, w.input[2]);
        strip.out = out;
        kernels_.stage(strip);
        out += strip_step_ * word_;
      }
    }
  }
  return workspace + (in_one_row_ ? 0 : column) * word_;
}

}  // namespace opkiln::cpu
