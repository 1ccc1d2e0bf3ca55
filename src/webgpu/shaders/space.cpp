#include "webgpu/shaders/space.hpp"

#include <numeric>
#include <utility>

#include "core/error.hpp"

namespace opkiln::webgpu {
namespace {

// Pieces keep to multiples of this, so that they are still read as vectors.
constexpr std::int64_t piece_granule = 4;

std::int64_t product_of(std::span<const std::int64_t> sizes) {
  return std::reduce(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies());
}

}  // namespace

Extent reach_of(const Shape& shape, const Operand& operand) {
  Extent extent{operand.offset, operand.offset};
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    (operand.strides[axis] < 0 ? extent.low : extent.high) += (shape[axis] - 1) * operand.strides[axis];
  return extent;
}

Operand WindowAxes::coordinate(int axis) const {
  const std::int64_t reach =
      (window.output[axis] - 1) * window.strides[axis] + (window.kernel[axis] - 1) * window.dilations[axis];
  check_countable(std::max(reach, window.input[axis]) + std::abs(window.pads[axis]));
  Operand place = counter(Shape(rank), -window.pads[axis]);
  place.strides[outputs + axis] = window.strides[axis];
  place.strides[taps + axis] = window.dilations[axis];
  place.bounds = {0, window.input[axis] - 1};
  return place;
}

Operand WindowAxes::taps_of(Operand planes, const Shape& shape) const {
  planes.bounds = reach_of(shape, planes);
  planes.bounds->high += element_count(window.input) - 1;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const Operand place = coordinate(axis);
    const std::int64_t pitch = dense_strides(window.input)[axis];
    planes.offset += place.offset * pitch;
    for (std::size_t i = 0; i < rank; ++i) planes.strides[i] += place.strides[i] * pitch;
  }
  return planes;
}

Space::Space(const Shape& shape, const std::vector<int>& group_of, int groups, const Operands& operands) {
  for (const auto& [name, operand] : operands) {
    names_.push_back(name);
    elements_.operands.emplace_back(operand).strides.clear();
  }
  const auto add_axis = [&] {
    elements_.shape.push_back(1);
    for (Operand& operand : elements_.operands) operand.strides.push_back(0);
  };
  for (int group = 0; group < groups; ++group) {
    starts_.push_back(elements_.shape.size());
    add_axis();
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (group_of[axis] != group || shape[axis] == 1) continue;
      const auto continues = [&](const Operand& merged, const auto& given) {
        return merged.strides.back() == given.second.strides[axis] * shape[axis];
      };
      if (elements_.shape.back() > 1 && !std::ranges::equal(elements_.operands, operands, continues)) add_axis();
      elements_.shape.back() *= shape[axis];
      for (std::size_t i = 0; i < operands.size(); ++i)
        elements_.operands[i].strides.back() = operands[i].second.strides[axis];
    }
  }
  starts_.push_back(elements_.shape.size());
}

std::int64_t Space::size(int group) const {
  return product_of(std::span(elements_.shape).subspan(starts_[group], starts_[group + 1] - starts_[group]));
}

const Operand& Space::operand(std::string_view name) const {
  return elements_.operands.at(std::ranges::find(names_, name) - names_.begin());
}

Extent Space::extent(std::string_view name) const {
  const Extent reach = reach_of(elements_.shape, operand(name));
  const auto [low, high] = operand(name).bounds.value_or(reach);
  return {std::clamp(reach.low, low, high), std::clamp(reach.high, low, high)};
}

bool Space::has_runs(std::string_view name, int group, int width) const {
  const std::size_t last = starts_[group + 1] - 1;
  Operand reordered = operand(name);
  std::swap(reordered.strides[last], reordered.strides.back());
  return width == 1 || (elements_.shape[last] % width == 0 && has_aligned_rows(reordered, width));
}

std::string Space::offset(Shader& shader, const std::string& name, int group, std::string_view position) const {
  const std::string function = fmt::format("{}_along{}", name, group);
  if (!shader.declares(function)) {
    const Operand& strided = operand(name);
    std::size_t first = starts_[group + 1] - 1;
    while (first > starts_[group] && strided.strides[first - 1] == strided.strides[first] * elements_.shape[first])
      --first;
    // An operand that steps evenly through the whole group needs no division.
    const Indexer indexer(shader, "space", elements_, first == starts_[group] ? starts_[group + 1] - 1 : starts_[group],
                          starts_[group + 1]);
    Lines lines;
    const Texts coordinates = indexer.coordinates(lines, "c", "position");
    lines.add(fmt::format("return 0u{};", indexer.terms(strided, coordinates)));
    shader.declare(fmt::format("fn {}(position: u32) -> u32 {{\n{}}}\n", function, lines.indented()));
  }
  return fmt::format("{}({})", function, position);
}

// Halves the axis along which an operand that does not fit reaches furthest, until it does wherever the piece starts.
Shape Space::piece_shape(const std::vector<int>& groups, const Target& target) const {
  Shape shape = elements_.shape;
  for (const std::string& name : names_) {
    const Operand& strided = operand(name);
    if (strided.buffer == counting_buffer || window_bytes(strided.dtype, extent(name)) <= target.binding_limit)
      continue;
    const auto reach = [&](std::size_t axis) { return std::abs(strided.strides[axis]) * (shape[axis] - 1); };
    while (true) {
      const auto [low, high] = reach_of(shape, strided);
      const std::int64_t bytes = window_bytes(strided.dtype, {0, high - low}) + binding_alignment;
      if (bytes <= target.binding_limit) break;
      std::size_t furthest = starts_[groups[0]];
      for (const int group : groups) {
        for (std::size_t axis = starts_[group]; axis < starts_[group + 1]; ++axis)
          furthest = reach(axis) > reach(furthest) ? axis : furthest;
      }
      if (reach(furthest) == 0) fail_to_fit(target, bytes);
      shape[furthest] = round_up(ceil_div(shape[furthest], 2), shape[furthest] > piece_granule ? piece_granule : 1);
    }
  }
  return shape;
}

std::vector<Space> Space::pieces(const std::vector<int>& groups, const Target& target) const {
  const Shape most = piece_shape(groups, target);
  std::vector<Space> all = {*this};
  for (std::size_t axis = 0; axis < most.size(); ++axis) {
    for (const Space& whole : std::exchange(all, {})) {
      for (std::int64_t start = 0; start < elements_.shape[axis]; start += most[axis]) {
        Elements& piece = all.emplace_back(whole).elements_;
        piece.shape[axis] = std::min(most[axis], elements_.shape[axis] - start);
        for (Operand& strided : piece.operands) strided.offset += start * strided.strides[axis];
      }
    }
  }
  return all;
}

}  // namespace opkiln::webgpu
