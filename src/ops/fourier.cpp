// Fourier transforms in n log n time: passes of small dense transforms, which are matrix products.
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "ops/products.hpp"

namespace opkiln {
namespace {

// A pass costs a product whose depth is twice its radix, and a map.
constexpr std::int64_t usual_radix = 32;
// A length with a larger prime factor is cheaper as a convolution.
constexpr std::int64_t largest_radix = 127;
// Keeps an axis for each pass within max_rank.
constexpr std::int64_t longest_transform = std::int64_t{1} << 28;

enum class Direction { forward = -1, backward = 1 };

// The real and imaginary parts of a turn by steps / period.
std::array<double, 2> turn(std::int64_t steps, std::int64_t period, Direction direction) {
  // Quarter turns are exact.
  const std::int64_t quarters = 4 * (steps % period) / period;
  const double angle =
      std::numbers::pi / 2 * static_cast<double>(4 * (steps % period) % period) / static_cast<double>(period);
  const std::array cosines = {std::cos(angle), -std::sin(angle), -std::cos(angle), std::sin(angle)};
  return {cosines[quarters], static_cast<int>(direction) * cosines[(quarters + 3) % 4]};
}

// Factors of about the same size, smallest first. None if a prime one is too large.
Shape radices_of(std::int64_t length) {
  Shape primes;
  for (std::int64_t prime = 2; prime <= largest_radix; ++prime) {
    for (; length % prime == 0; length /= prime) primes.insert(primes.begin(), prime);
  }
  if (length > 1) return {};
  for (std::size_t passes = 1;; ++passes) {
    Shape radices(passes, 1);
    bool fits = true;
    for (const std::int64_t prime : primes) {
      std::int64_t& smallest = *std::ranges::min_element(radices);
      fits &= smallest == 1 || smallest * prime <= usual_radix;
      smallest *= prime;
    }
    std::ranges::sort(radices);
    if (fits) return radices;
  }
}

// Complex numbers lie along the last axis but one here: [..., parts, length], with one part if they are real.
class Fourier {
 public:
  Fourier(Builder& builder, DType lane) : builder_(builder), lane_(lane) {}

  // Of [lines, parts, length], without a factor. The result is a view of dense [lines, length, 2].
  Value transform(const Value& x, Direction direction) const {
    const Shape radices = radices_of(x.shape[2]);
    return radices.empty() ? by_convolution(x, direction) : by_passes(x, radices, direction);
  }

  // The first `length` elements, and zeros after them, in the lane type.
  Value padded(const Expr& x, std::int64_t length) const {
    const std::int64_t given = x.shape()[2];
    if (given == length) return computed(builder_, x, lane_);
    Value result = builder_.empty(lane_, {x.shape()[0], x.shape()[1], length});
    builder_.store(result.sliced(2, 0, given), x);
    builder_.store(result.sliced(2, given, length - given), 0);
    return result;
  }

 private:
  // The constant [rows, 2, columns] of element(row, column).
  template <class Element>
  Value table(std::int64_t rows, std::int64_t columns, const Element& element) const {
    std::vector<double> numbers(rows * 2 * columns);
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        const auto [real, imaginary] = element(row, column);
        numbers[2 * row * columns + column] = real;
        numbers[(2 * row + 1) * columns + column] = imaginary;
      }
    }
    return builder_.reshape(table_of(builder_, numbers, lane_), {rows, 2, columns});
  }

  Expr times(const Value& x, const Value& factor) const {
    const int axis = x.rank() - 2;
    if (x.shape[axis] == 1) return Expr(x) * factor;
    const auto part = [&](int index) { return factor.sliced(factor.rank() - 2, index, 1); };
    const Expr sign = Expr(coordinate({2, 1}, 0)).to(lane_) * 2 - 1;
    return formula_of("sum_of_products", {x, part(0), x.sliced(axis, 1, 2, -1), sign * part(1)});
  }

  // Each pass splits every line into `radix` shorter ones, the k-th of which has the frequencies k, k + radix, ...
  Value by_passes(Value x, const Shape& radices, Direction direction) const {
    const std::int64_t signals = x.shape[0];
    const std::int64_t whole = x.shape[2];
    for (const std::int64_t radix : radices) {
      const std::int64_t lines = x.shape[0];
      const std::int64_t depth = x.shape[1] * radix;
      const std::int64_t length = x.shape[2];
      const std::int64_t rest = length / radix;
      // An imaginary part counts as a real one that is turned by i.
      const Value dense = table(radix, depth, [&](std::int64_t frequency, std::int64_t column) {
        const auto [real, imaginary] = turn(frequency * column, radix, direction);
        return column < radix ? std::array{real, imaginary} : std::array{-imaginary, real};
      });
      const Value matrix = builder_.reshape(dense, {2 * radix, depth});
      if (rest == 1) {
        x = builder_.multiply(builder_.reshape(x, {lines, depth}), transposed(matrix));
        break;
      }
      const Value mixed = builder_.multiply(matrix, builder_.reshape(x, {lines, depth, rest}));
      const Value twiddles =
          table(radix, rest, [&](std::int64_t k, std::int64_t n) { return turn(k * n, length, direction); });
      x = builder_.reshape(builder_.map(times(builder_.reshape(mixed, {lines, radix, 2, rest}), twiddles)),
                           {lines * radix, 2, rest});
    }
    // The first pass chose the frequency's lowest digit. A complex float32 moves as one element.
    const bool as_one = lane_ == DType::float32;
    const Shape digits = joined(joined({signals}, radices), {as_one ? 1 : 2});
    Axes order = axes_from(0, static_cast<int>(digits.size()));
    std::reverse(order.begin() + 1, order.end() - 1);
    const Value scrambled{x.buffer, as_one ? DType::int64 : lane_, digits, dense_strides(digits)};
    const int buffer = radices.size() == 1 ? x.buffer : builder_.map(scrambled.permuted(order)).buffer;
    return {buffer, lane_, {signals, 2, whole}, {2 * whole, 1, 2}};
  }

  // Bluestein's: as n k = (n^2 + k^2 - (k - n)^2) / 2, the transform is a convolution between two chirps.
  Value by_convolution(const Value& x, Direction direction) const {
    const std::int64_t length = x.shape[2];
    const auto wide = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * length - 1)));
    const Value chirp =
        table(1, length, [&](std::int64_t, std::int64_t n) { return turn(n * n, 2 * length, direction); });
    const Value filter = table(1, wide, [&](std::int64_t, std::int64_t n) {
      const std::int64_t distance = std::min(n, wide - n);
      const auto [real, imaginary] = turn(distance * distance, 2 * length, direction);
      const double scale = distance < length ? 1 / static_cast<double>(wide) : 0;
      return std::array{real * scale, -imaginary * scale};
    });
    const Value spectrum = builder_.map(transform(padded(times(x, chirp), wide), Direction::forward));
    const Value response = builder_.map(transform(filter, Direction::forward));
    const Value convolved = transform(builder_.map(times(spectrum, response)), Direction::backward);
    Value result = transposed(builder_.empty(lane_, {x.shape[0], length, 2}));
    builder_.store(result, times(builder_.map(convolved.sliced(2, 0, length)), chirp));
    return result;
  }

  Builder& builder_;
  DType lane_;
};

void check_signal(const Node& node, const Value& x, std::int64_t length) {
  require(x.shape.back() == 1 || x.shape.back() == 2, "{} has shape {}, but its last axis must have size 1 or 2",
          node.input_name(0), x.shape);
  require(length > 0, "the transform's length is {}, but must be positive", length);
  if (length > longest_transform) unsupported("a transform of length {} is past the limit of 2^28", length);
}

Values dft(Node& node) {
  Builder& builder = node.builder();
  const Value& input = node.input(0);
  const int rank = input.rank();
  const std::int64_t named = node.has_input(2) ? node.known_integer(2) : node.find<std::int64_t>("axis").value_or(-2);
  const int axis = checked_axis(named, rank);
  require(axis < rank - 1, "axis is {}, but the last axis holds the parts of complex numbers", named);
  const bool inverse = node.flag("inverse");
  const bool one_sided = node.flag("onesided");
  const bool to_real = inverse && one_sided;
  const std::int64_t given = input.shape[axis];
  const std::int64_t length = node.has_input(1) ? node.known_integer(1) : to_real ? 2 * (given - 1) : given;
  check_signal(node, input, length);
  const std::int64_t parts = input.shape.back();
  require(!one_sided || parts == (inverse ? 2 : 1), "input has shape {}, but a one-sided {} transform takes {} numbers",
          input.shape, inverse ? "inverse" : "forward", inverse ? "complex" : "real");

  const std::int64_t half = length / 2 + 1;
  const Value moved = swapped(input, axis, rank - 2);
  const Shape lines = leading(moved.shape, 2);
  const Shape shape = joined(lines, {one_sided && !inverse ? half : length, to_real ? 1 : 2});
  if (element_count(shape) == 0) return {swapped(builder.empty(input.dtype, shape), axis, rank - 2)};
  const std::int64_t used = std::min(given, to_real ? half : length);
  Expr x = transposed(builder.reshape(moved.sliced(rank - 2, 0, used), {element_count(lines), used, parts}));
  if (to_real) {
    // The real part of the sum is the same if a frequency counts twice in place of its mirror image.
    const Expr frequency = coordinate({used}, 0);
    x = x * formula_of("where", {formula_of("remainder", {frequency * 2, length}), 2, 1});
  }
  const Fourier fourier(builder, lane_of(input.dtype));
  const Value all = fourier.transform(fourier.padded(x, length), inverse ? Direction::backward : Direction::forward);
  const Expr y = swapped(
      builder.reshape(transposed(all).sliced(1, 0, shape[rank - 2]).sliced(2, 0, shape.back()), shape), axis, rank - 2);
  return {computed(builder, inverse ? y / static_cast<double>(length) : y, input.dtype)};
}

Values stft(Node& node) {
  Builder& builder = node.builder();
  // Exporters often leave a real signal's last axis out.
  const Value signal = node.input(0).rank() == 2 ? node.input(0).unsqueezed(2) : node.input(0);
  require(signal.rank() == 3, "signal has shape {}, but needs a batch, a length and parts", signal.shape);
  const std::int64_t step = node.known_integer(1);
  require(step > 0, "frame_step is {}, but must be positive", step);
  const std::int64_t length = node.has_input(3)   ? node.known_integer(3)
                              : node.has_input(2) ? node.input(2).size()
                                                  : signal.shape[1];
  check_signal(node, signal, length);
  require(length <= signal.shape[1], "a frame has {} samples, but the signal has only {}", length, signal.shape[1]);
  const std::int64_t frames = (signal.shape[1] - length) / step + 1;
  Value framed = transposed(signal.sliced(1, 0, length)).unsqueezed(1);
  framed.shape[1] = frames;
  framed.strides[1] = signal.sliced(1, 0, frames, step).strides[1];
  const Expr windowed = node.has_input(2) ? Expr(framed) * shaped_input(node, 2, {length}) : framed;
  const Shape shape = {signal.shape[0], frames, node.flag("onesided") ? length / 2 + 1 : length, 2};
  if (element_count(shape) == 0) return {builder.empty(signal.dtype, shape)};
  const DType lane = lane_of(signal.dtype);
  const Value lines = builder.reshape(computed(builder, windowed, lane), {shape[0] * frames, signal.shape[2], length});
  const Value all = Fourier(builder, lane).transform(lines, Direction::forward);
  return {computed(builder, builder.reshape(transposed(all).sliced(1, 0, shape[2]), shape), signal.dtype)};
}

const OperatorFamily family([]() -> OperatorTable { return {{"DFT", dft}, {"STFT", stft}}; });

}  // namespace
}  // namespace opkiln
