#include "webgpu/shaders/product_layout.hpp"

#include <cmath>

namespace opkiln::webgpu {
namespace {

// WebGPU does not tell how many cores a GPU has. This is an H100's number; a smaller GPU gets more parts than it needs.
constexpr std::int64_t cores = 132;

// The largest first. Each needs at most 13 KiB of workgroup memory: an H100 runs as if a core's workgroups shared
// 48 KiB, and with tiles twice as deep, or two sets of them, the first took 1.6 times as long.
constexpr Tiling tilings[] = {{8, 16, 8, 8}, {16, 8, 8, 8}, {8, 16, 8, 4}, {8, 16, 4, 4}, {4, 32, 4, 4}, {8, 8, 4, 4}};

// With this many lines on one side, or matrices this small, tiles would be mostly empty.
constexpr std::int64_t most_few = 8;
constexpr std::int64_t largest_small_matrix = 16;
// With this many invocations, a matrix of 64 MiB went by a vector at an H100's read rate.
constexpr std::int64_t busy_invocations = 1 << 16;

// In nanoseconds. The constants are fitted to 19 products and convolutions on an H100, with a typical error of 9%.
double estimate(const Space& space, const Tiling& tiling, std::int64_t part_length) {
  const std::int64_t parts = ceil_div(space.size(depth_group), part_length);
  const std::int64_t groups = space.size(batch_group) * ceil_div(space.size(row_group), tiling.height()) *
                              ceil_div(space.size(column_group), tiling.width()) * parts;
  const auto one_by_one = [](const Matrix& matrix) {
    return matrix.has_vectors(matrix.lines, 4) || matrix.has_vectors(matrix.depth, 4) ? 0 : 1;
  };
  const int scalars = one_by_one(left_of(space)) * tiling.height() / 2 + one_by_one(right_of(space)) * tiling.width();
  const double step =
      0.0053 * tiling.height() * tiling.width() + 0.029 * (tiling.height() + tiling.width()) + 0.057 * scalars;
  const std::int64_t steps = part_length + 8 * (1 + one_by_one(right_of(space)));
  const std::int64_t saved = parts * space.size(batch_group) * space.size(row_group) * space.size(column_group);
  const double busy = step * static_cast<double>(ceil_div(groups, cores) * steps);
  const double waiting = 13.4 * static_cast<double>(part_length);
  return 2650 + busy + waiting + (parts > 1 ? 2300 + 0.0018 * static_cast<double>(saved) : 0);
}

// The parts of the depth that there may be.
struct Parts {
  std::int64_t fewest;
  std::int64_t most;
};

ProductLayout tiles_for(const Space& space, Parts parts, std::span<const Tiling> candidates) {
  const std::int64_t depth = space.size(depth_group);
  const std::int64_t most = std::clamp(ceil_div(depth, tile_depth), parts.fewest, parts.most);
  ProductLayout best{.nanoseconds = INFINITY};
  for (const Tiling& tiling : candidates) {
    for (std::int64_t count = parts.fewest; count <= most; count += 1 + count / 16) {
      const std::int64_t length = round_up(ceil_div(depth, count), tile_depth);
      const double time = estimate(space, tiling, length);
      if (time < best.nanoseconds) best = {tiling, length, time};
    }
  }
  return best;
}

ProductLayout dots_for(const Space& space, Parts parts) {
  const bool swapped = space.size(column_group) < space.size(row_group) && space.size(column_group) <= most_few;
  const Matrix many = swapped ? left_of(space) : right_of(space);
  const std::int64_t lines = space.size(swapped ? column_group : row_group);
  const int few = power_of_two(lines, 1, lines <= most_few ? most_few : 4);
  const std::int64_t quads = ceil_div(space.size(many.lines), 4);
  const std::int64_t teams = space.size(batch_group) * ceil_div(lines, few) * quads;
  const std::int64_t depth = space.size(depth_group);
  const std::int64_t runs = ceil_div(depth, dot_run);

  // Neighbouring invocations read neighbouring elements: as eight lanes of a team, or as four teams.
  const bool along_depth = many.runs_along_depth();
  const std::int64_t fewest_lanes = along_depth ? power_of_two(runs / 4, 1, 8) : 1;
  const std::int64_t most_lanes = workgroup_size / (along_depth ? 1 : power_of_two(quads, 1, 4));
  const int lanes = power_of_two(std::min(busy_invocations / teams, runs), fewest_lanes, most_lanes);
  // Parts take a second dispatch, which only many turns make up for.
  const std::int64_t turns = ceil_div(runs, lanes);
  const std::int64_t wanted = turns >= 32 ? std::min(busy_invocations / (teams * lanes), turns / 4) : 1;
  const std::int64_t count = std::clamp(wanted, parts.fewest, parts.most);
  // The more invocations and sums there are, the fewer registers are left for loads.
  const int most_unrolled = few == most_few ? 1 : few > 2 || teams * lanes > busy_invocations ? 2 : 4;
  return {DotsLayout{swapped, few, {lanes, !along_depth}, power_of_two(turns / count, 1, most_unrolled)},
          round_up(ceil_div(depth, count), dot_run)};
}

}  // namespace

ProductLayout layout_for(const Space& space, std::int64_t most_parts, const Target& target) {
  const std::string_view forced = target.forced_variant;
  const std::int64_t forced_parts = std::min<std::int64_t>(most_parts, forced.ends_with("+parts") ? 3 : 1);
  const Parts parts = forced.starts_with("product.") ? Parts{forced_parts, forced_parts} : Parts{1, most_parts};
  const auto [shorter, longer] = std::minmax({space.size(row_group), space.size(column_group)});
  const bool thin = shorter <= most_few || longer <= largest_small_matrix;
  if (forced.starts_with("product.dots") || (thin && !forced.starts_with("product.tiles")))
    return dots_for(space, parts);
  return tiles_for(space, parts,
                   std::span(tilings).first(forced.starts_with("product.tiles+large") ? 1 : std::size(tilings)));
}

double nanoseconds_in_tiles(const Space& space) { return tiles_for(space, {1, cores}, tilings).nanoseconds; }

DotsLayout layout_for_merging(const Space& space) {
  const std::int64_t runs = ceil_div(space.size(depth_group), dot_run);
  const int lanes = power_of_two(std::min(runs, 4 * busy_invocations / space.size(column_group)), 1, 32);
  return {false, 1, {lanes, true}, 1};
}

}  // namespace opkiln::webgpu
