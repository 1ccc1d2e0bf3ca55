#include "cpu/products/blocking.hpp"

#include <limits>

#include "cpu/products/stager.hpp"

namespace opkiln::cpu {
namespace {

using Mode = Panels::Mode;

// A block of b is used by every row of a task, and so has to stay in the smallest L2 cache.
constexpr std::int64_t block_bytes = 256 << 10;
constexpr std::int64_t l1_bytes = 32 << 10;
constexpr std::int64_t deepest_block = 256;
constexpr std::int64_t most_rows = 512;
// With up to this many rows, reading b is all the work. From 8 on, packing it measured faster.
constexpr std::int64_t thin_rows = 6;
// Multiplications that are worth handing to another thread: about a microsecond's.
constexpr std::int64_t grain_work = 1 << 17;
// Enough for any number of threads.
constexpr std::int64_t wanted_tasks = 32;

// The size of the fewest even pieces of at most `most`, as a multiple of `unit`.
std::int64_t even_piece(std::int64_t size, std::int64_t most, std::int64_t unit = 1) {
  return round_up(ceil_div(size, ceil_div(size, most)), unit);
}

Mode mode_for(const Product& product, const Panels::Layout& b, std::int64_t depth, std::string_view forced) {
  const bool can_dot = is_float(b.dtype) && b.row_stride == 1;
  const bool can_stay = b.column_stride == 1;
  if (forced.starts_with("product.packed")) return Mode::packed;
  if (can_dot && forced.starts_with("product.dot")) return Mode::dot;
  if (can_stay && forced.starts_with("product.in_place")) return Mode::in_place;
  if (can_dot && depth >= 32 && std::min(product.rows, product.columns) <= 4) return Mode::dot;
  const bool is_small = lane_of(b.dtype) == b.dtype && (depth <= 32 || depth * std::abs(b.row_stride) * 4 <= l1_bytes);
  return can_stay && (product.rows <= thin_rows || is_small) ? Mode::in_place : Mode::packed;
}

}  // namespace

Blocking::Blocking(const Product& product, const Panels::Layout& b, std::int64_t depth, const Machine& machine)
    : all_rows_(product.rows),
      all_columns_(product.columns),
      segment_(product.window ? Stager::segment_of(*product.window) : product.columns) {
  const WordKernels& words = machine.kernels.products->for_sums(product.sums.dtype);
  const auto word = static_cast<std::int64_t>(size_of(product.sums.dtype));
  const std::int64_t batches = element_count(product.batch);
  const bool thin = product.rows <= thin_rows;
  std::int64_t most_columns = 0;
  if (product.window) {
    const std::int64_t taps = product.window->taps();
    most_columns = std::min<std::int64_t>(512, round_up(segment_, words.panel));
    const std::int64_t fitting = block_bytes / word / Stager(*product.window, most_columns, words, word).channel_step();
    depth_step =
        taps * even_piece(depth / taps, std::max<std::int64_t>(std::min(fitting, 2 * deepest_block / taps), 1));
  } else {
    mode = mode_for(product, b, depth, machine.forced_variant);
    if (mode == Mode::dot) {
      depth_step = even_piece(depth, 4096, words.lanes);
      most_columns = 1024;
    } else if (thin && mode == Mode::in_place && product.columns > 2 * words.panel) {
      // Long rows of b are read side by side. 16 measured faster than 4 or 8.
      depth_step = even_piece(depth, 16);
      most_columns = l1_bytes / 2 / word / product.rows / words.panel * words.panel;
    } else {
      depth_step = std::min(even_piece(depth, deepest_block, 16), depth);
      most_columns = std::min<std::int64_t>(block_bytes / word / depth_step / words.panel * words.panel, 1024);
    }
  }

  const std::int64_t blocks = batches * ceil_div(product.rows, 4 * rows_at_once) *
                              ceil_div(product.columns, mode == Mode::dot ? 16
                                                        : thin            ? 512
                                                                          : 64);
  const std::int64_t shallowest = round_up(thin ? 128 : 512, depth_step);
  const std::int64_t work = depth * product.columns * std::max(product.rows, thin_rows);
  const bool forced = machine.forced_variant.starts_with("product.") && machine.forced_variant.ends_with("+parts");
  const std::int64_t wanted = forced ? 3 : std::min({wanted_tasks / blocks, depth / shallowest, work / grain_work});
  if (forced && !product.window) depth_step = std::min(depth_step, ceil_div(depth, wanted));
  part_depth = round_up(ceil_div(depth, std::max<std::int64_t>(wanted, 1)), depth_step);
  parts = ceil_div(depth, part_depth);
  share_out(batches * parts, most_columns, product.window ? 2 : words.row_unit, mode == Mode::dot ? 4 : words.panel,
            machine);
}

// Tries the ways to cut the outputs, for the one whose busiest thread has least to do.
void Blocking::share_out(std::int64_t batches, std::int64_t most_columns, std::int64_t row_unit,
                         std::int64_t column_unit, const Machine& machine) {
  // Fetching b for a task costs as much as this many more rows, and fetching a as this many columns.
  constexpr std::int64_t extra_rows = 12;
  constexpr std::int64_t extra_columns = 12;
  const std::int64_t outer = batches * (all_columns_ / segment_);
  const std::int64_t depth = std::max<std::int64_t>(part_depth, 16);
  const std::int64_t threads =
      machine.threads.threads_for(outer * std::max(all_rows_, thin_rows) * segment_, ceil_div(grain_work, depth));
  double best = std::numeric_limits<double>::infinity();
  for (std::int64_t more_down = 0; more_down < threads; ++more_down) {
    for (std::int64_t more_across = 0; more_across < 2 * threads; ++more_across) {
      const std::int64_t height = round_up(ceil_div(all_rows_, ceil_div(all_rows_, most_rows) + more_down), row_unit);
      const std::int64_t width =
          round_up(ceil_div(segment_, ceil_div(segment_, most_columns) + more_across), column_unit);
      const std::int64_t count = outer * ceil_div(all_rows_, height) * ceil_div(segment_, width);
      const double cost = rounds_for(count, threads) *
                          static_cast<double>((height + extra_rows) * (std::min(width, segment_) + extra_columns));
      if (cost >= best) continue;
      best = cost;
      rows = height;
      columns = width;
      tasks = count;
    }
  }
  grain = threads == 1 ? tasks : std::max<std::int64_t>(grain_work / (std::max(rows, thin_rows) * columns * depth), 1);
}

Blocking::Task Blocking::task(std::int64_t index) const {
  const auto take = [&](std::int64_t count) { return count == 1 ? 0 : std::exchange(index, index / count) % count; };
  // Threads take runs of tasks, so the larger operand's blocks are the ones that they keep apart.
  const bool rows_first = all_rows_ < all_columns_;
  const std::int64_t down = ceil_div(all_rows_, rows);
  std::int64_t row = rows_first ? take(down) * rows : 0;
  const std::int64_t within = take(ceil_div(segment_, columns)) * columns;
  const std::int64_t column = take(all_columns_ / segment_) * segment_ + within;
  if (!rows_first) row = take(down) * rows;
  const std::int64_t part = take(parts);
  return {index, part, row, std::min(rows, all_rows_ - row), column, std::min(columns, segment_ - within)};
}

}  // namespace opkiln::cpu
