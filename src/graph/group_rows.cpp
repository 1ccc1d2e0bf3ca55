#include <algorithm>
#include <map>
#include <utility>

#include "graph/passes.hpp"

namespace opkiln {
namespace {

// Whether an operand's offset is the position divided by `length`.
bool counts_rows(const Shape& shape, const Operand& operand, std::int64_t length) {
  std::int64_t inner = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; inner *= shape[axis]) {
    const bool within_row = inner * shape[axis] <= length;
    if (shape[axis] > 1 && (within_row ? operand.strides[axis] != 0 : operand.strides[axis] * length != inner))
      return false;
  }
  return operand.offset == 0 && !operand.bounds;
}

class Grouper {
 public:
  explicit Grouper(const Reduce& first)
      : group_{{}, first.outputs(), first.length()}, side_by_side_(first.elements.operands[0].strides.back() != 1) {
    add(first);
  }

  // Whether it took the primitive.
  bool add(const Reduce& reduce) {
    return reduce.outputs() == group_.rows && reduce.length() == group_.length &&
           append(reduce, reduce.output, reduce.epilogue.dtype(), 1);
  }
  bool add(const Map& map) {
    const std::int64_t size = map.elements.size();
    const Operand& to = map.destination;
    if (!map.fills_densely() || (size != group_.rows && size != group_.rows * group_.length)) return false;
    if (append(map, to.buffer, to.dtype, size / group_.rows)) return true;
    // Narrow elements of different rows would share words.
    if (!side_by_side_ || size == group_.rows || size_of(to.dtype) < 4) return false;
    for (std::size_t axis = 0; axis + 1 < map.elements.shape.size(); ++axis) {
      if (map.elements.shape[axis] == group_.length && append(with_axis_last(map, axis), to.buffer, to.dtype, 0))
        return true;
    }
    return false;
  }
  template <class Other>
  bool add(const Other& /*other*/) {
    return false;
  }

  // Whether a primitive can run before the group.
  bool is_independent(const Primitive& primitive) const {
    return std::ranges::none_of(reads_of(primitive), [&](int buffer) { return written_.contains(buffer); });
  }

  bool pays() const { return wide_steps_ > 1; }
  const RowGroup& group() const { return group_; }

 private:
  struct Written {
    DType dtype;
    std::int64_t in_row;  // Elements for each row, or 0 if rows are not in order, and later steps cannot read them.
  };

  template <class Step>
  bool append(const Step& step, int output, DType dtype, std::int64_t output_in_row) {
    const std::int64_t in_row = step.elements.size() / group_.rows;
    bool depends = group_.steps.empty();
    for (const Operand& operand : step.elements.operands) {
      const auto found = written_.find(operand.buffer);
      if (found == written_.end()) continue;
      const auto [its_dtype, its_in_row] = found->second;
      if (its_dtype != operand.dtype || its_in_row == 0 || its_in_row > in_row ||
          !counts_rows(step.elements.shape, operand, in_row / its_in_row))
        return false;
      depends = true;
    }
    if (!depends) return false;
    group_.steps.emplace_back(step);
    written_[output] = {dtype, output_in_row};
    wide_steps_ += in_row > 1 ? 1 : 0;
    return true;
  }

  RowGroup group_;
  bool side_by_side_;
  std::map<int, Written> written_;
  int wide_steps_ = 0;
};

bool starts_group(const Reduce* reduce, std::int64_t longest_row, std::int64_t longest_column) {
  if (reduce == nullptr || reduce->length() <= 1 || reduce->elements.operands.empty()) return false;
  const Shape& strides = reduce->elements.operands[0].strides;
  return reduce->length() <= (strides.back() == 1 ? longest_row : strides[reduce->kept - 1] == 1 ? longest_column : 0);
}

}  // namespace

Map with_axis_last(Map map, std::size_t axis) {
  const auto move = [&](Shape& shape) { std::rotate(shape.begin() + axis, shape.begin() + axis + 1, shape.end()); };
  move(map.elements.shape);
  move(map.destination.strides);
  for (Operand& operand : map.elements.operands) move(operand.strides);
  return map;
}

void group_rows(Graph& graph, std::int64_t longest_row, std::int64_t longest_column) {
  const std::vector<Primitive> all = std::exchange(graph.primitives, {});
  std::vector<std::size_t> last_read(graph.buffers.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (const int buffer : reads_of(all[i])) last_read[buffer] = i;
  }
  // A group is ended by this many primitives in a row that only run before it, which keeps the pass linear.
  constexpr std::size_t most_skipped = 4;
  for (std::size_t i = 0; i < all.size();) {
    const Reduce* first = std::get_if<Reduce>(&all[i]);
    if (!starts_group(first, longest_row, longest_column)) {
      graph.primitives.push_back(all[i++]);
      continue;
    }
    Grouper grouper(*first);
    std::vector<std::size_t> before;
    std::size_t end = i + 1;
    for (std::size_t next = end; next < all.size() && next <= end + most_skipped; ++next) {
      if (std::visit([&](const auto& each) { return grouper.add(each); }, all[next])) {
        for (; end < next; ++end) before.push_back(end);
        end = next + 1;
      } else if (!grouper.is_independent(all[next])) {
        break;
      }
    }
    if (!grouper.pays()) {
      graph.primitives.push_back(all[i++]);
      continue;
    }
    for (const std::size_t index : before) graph.primitives.push_back(all[index]);
    for (const int written : writes_of(graph.primitives.emplace_back(grouper.group()))) {
      Buffer& buffer = graph.buffers[written];
      if (buffer.role == Buffer::Role::scratch && last_read[written] < end) buffer.role = Buffer::Role::local;
    }
    i = end;
  }
}

}  // namespace opkiln
