// Non-maximum suppression, in rounds that need memory only in proportion to the boxes.
//
// The boxes of each class are in order of score. A round looks at the first few that are undecided, which nothing
// before them can suppress any more, and keeps those that it can tell survive among themselves. It then drops every box
// that these overlap. So each round keeps at least one box, and usually decides all that it looked at.
#include <bit>
#include <cmath>
#include <numbers>

#include "ops/products.hpp"

namespace opkiln {
namespace {

// In the order that puts undecided boxes first in a descending sort.
constexpr double dropped = 0;
constexpr double kept = 1;
constexpr double undecided = 2;

// Boxes are [5, batch, classes, count]: the low corner, the high corner and the area.
enum Measure { low = 0, high = 2, area = 4, measures = 5 };

Value measured_boxes(Builder& builder, const Value& boxes, bool centred) {
  const Value given = boxes.permuted({2, 0, 1}).unsqueezed(2);
  const Expr first = given.sliced(0, 0, 2);
  const Expr second = given.sliced(0, 2, 2);
  const Value lows = builder.map(centred ? first - second * 0.5 : formula_of("minimum", {first, second}));
  const Value highs = builder.map(centred ? first + second * 0.5 : formula_of("maximum", {first, second}));
  const auto side = [&](int axis) { return Expr(highs.sliced(0, axis, 1)) - lows.sliced(0, axis, 1); };
  return concatenated(builder, concatenated(builder, lows, highs, 0), builder.map(side(0) * side(1)), 0);
}

// The elements of [..., batch, classes or 1, count] at [batch, classes, chosen] positions along the last axis.
Expr at_positions(const Value& table, const Value& positions) {
  const Shape shape = joined(leading(table.shape, 3), positions.shape);
  std::vector<Expr> at = coordinates(shape);
  at.back() = positions;
  return element_at(table.broadcast_to(joined(leading(shape, 1), {table.shape.back()})), at);
}

// Over [1, batch, classes, a's count, b's count], whether the intersection over the union is past the threshold.
Expr overlaps(const Value& a, const Expr& a_area, const Value& b, double threshold) {
  const auto of_a = [&](int measure) { return a.sliced(0, measure, 1).unsqueezed(4); };
  const auto of_b = [&](int measure) { return b.sliced(0, measure, 1).unsqueezed(3); };
  const auto shared = [&](int axis) {
    return formula_of("shared_length", {of_b(low + axis), of_b(high + axis), of_a(low + axis), of_a(high + axis)});
  };
  return formula_of("overlap_exceeds", {shared(0), shared(1), a_area, of_b(area), threshold});
}

Value next_round(Builder& builder, const Value& boxes, const Value& states, std::int64_t width, double threshold) {
  const Value front = builder.sort(states, width, true);
  const Value leaders = builder.map(at_positions(boxes, front));
  const Value areas = leaders.sliced(0, area, 1).unsqueezed(4);
  const Expr is_earlier = formula_of("less", {coordinate({width, width}, 0), coordinate({width, width}, 1)});
  const Value rivals = builder.map(overlaps(leaders, areas, leaders, threshold) * is_earlier);
  // Suppressing by too many boxes leaves too few, and the other way round, closer each time. An odd turn has no extra.
  constexpr int turns = 7;
  const Value entrants = builder.map(formula_of("equal", {at_positions(states, front), undecided})).unsqueezed(2);
  Value survivors = entrants;
  for (int turn = 0; turn < turns; ++turn)
    survivors = builder.map(formula_of("where", {builder.multiply(survivors, rivals), 0, entrants}));
  const Value wins = builder.reshape(survivors, front.shape);
  // A box of infinite area overlaps nothing.
  const Value winning_areas = builder.map(choose(wins.unsqueezed(3), areas, INFINITY));
  const Value hits = builder.reduce({"sum"}, overlaps(leaders, winning_areas, boxes, threshold), {3}, as_it_is);
  Value next = builder.map(formula_of("where", {builder.reshape(hits, states.shape), dropped, states}));
  const DType lane = index_type(states.size());
  const Expr lines = Expr(coordinate(front.shape, 0)).to(lane) * front.shape[1] + coordinate(front.shape, 1);
  // A win is 1, which is also the state of a box that is kept.
  builder.scatter(next, choose(wins, lines * states.shape[2] + front, -1), wins, 1);
  return next;
}

std::int64_t power_of_two_from(std::int64_t count) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count)));
}

// How many of each class's best boxes are enough, rounded up so that similar calls share a plan.
std::int64_t candidates_of(Node& node, const Value& scores, double least) {
  Builder& builder = node.builder();
  // NaN sorts first, so it takes a place.
  const Expr passes = 1 - formula_of("less_equal", {scores, least});
  const Value counts = builder.reduce({"sum"}, passes, {2}, as_it_is);
  const Value bits = builder.reduce({"maximum"}, counts, {0, 1}, [](const Expr& most) {
    // The margin is far more than the rounding of the count and of its logarithm.
    return formula_of("ceil", {formula_of("log", {most * 1.001 + 8}) * std::numbers::log2e}).to(DType::int32);
  });
  return std::min(std::int64_t{1} << node.known_integer(bits), scores.shape[2]);
}

// Each row is the batch, the class and the box of one of `count` selected boxes.
Value listed(Builder& builder, const Value& selected, std::int64_t count, const Value& order) {
  const Value positions = positions_of_flags(builder, builder.reshape(selected, {selected.size()}), count);
  const Expr line = positions / Expr(order.shape[2]);
  Value rows = builder.empty(DType::int64, {count, 3});
  const auto fill = [&](int column, const Expr& values) {
    builder.store(transposed(rows).sliced(0, column, 1), values);
  };
  fill(0, line / order.shape[1]);
  fill(1, formula_of("remainder", {line, order.shape[1]}));
  fill(2, take(builder.reshape(order, {order.size()}), 0, positions));
  return rows;
}

Values non_max_suppression(Node& node) {
  Builder& builder = node.builder();
  const Value& scores = node.input(1);
  require(scores.rank() == 3, "scores has shape {}, but needs a batch, classes and boxes", scores.shape);
  const Value& given = shaped_input(node, 0, {scores.shape[0], scores.shape[2], 4});
  const std::int64_t format = node.integer("center_point_box");
  require(format == 0 || format == 1, "center_point_box is {}, but must be 0 or 1", format);
  const std::int64_t limit = std::min(node.has_input(2) ? node.known_integer(2) : 0, scores.shape[2]);
  const double threshold = node.has_input(3) ? to_double(node.known_number(3)) : 0;
  require(threshold >= 0 && threshold <= 1, "iou_threshold is {}, but must be from 0 to 1", threshold);
  if (limit <= 0 || scores.size() == 0) return {builder.empty(DType::int64, {0, 3})};

  const std::optional<double> least = node.has_input(4) ? std::optional(to_double(node.known_number(4))) : std::nullopt;
  const std::int64_t length = least ? candidates_of(node, scores, *least) : scores.shape[2];
  const Value order = builder.sort(scores, length, true);
  const Value boxes = builder.map(at_positions(measured_boxes(builder, given, format == 1), order));
  Value states = builder.map(least ? formula_of("if_less", {*least, at_positions(scores, order), undecided, dropped})
                                   : Expr(undecided, DType::float32).broadcast_to(order.shape));
  const std::int64_t width = std::min(length, std::clamp<std::int64_t>(power_of_two_from(limit), 16, 128));
  // Asking whether the rounds were enough repeats them, so their number doubles each time.
  for (std::int64_t done = 0, wanted = ceil_div(std::min(limit + limit / 2, length), width);; wanted *= 2) {
    for (; done < std::min({wanted, limit, length}); ++done)
      states = next_round(builder, boxes, states, width, threshold);
    const auto is = [&](double state) { return formula_of("equal", {states, state}).to(index_type(states.size())); };
    const Expr has_room = formula_of("less", {builder.scan("add", is(kept), 2, true), limit});
    const Value selected = builder.map(has_room * is(kept));
    const Value count = builder.reduce({"sum"}, selected, {0, 1, 2}, as_it_is);
    const Value unfinished = builder.reduce({"maximum"}, has_room * is(undecided), {0, 1, 2}, as_it_is);
    const std::int64_t answer = node.known_integer(builder.map(choose(unfinished, Expr(-1.0, count.dtype), count)));
    if (answer >= 0) return {listed(builder, selected, answer, order)};
    // Each round keeps a box, so only inputs that change meanwhile can get here.
    require(done < std::min(limit, length), "the inputs changed during the call");
  }
}

const OperatorFamily family([]() -> OperatorTable { return {{"NonMaxSuppression", non_max_suppression}}; });

}  // namespace
}  // namespace opkiln
