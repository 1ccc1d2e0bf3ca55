#include <bit>
#include <map>
#include <numeric>

#include "core/error.hpp"
#include "webgpu/shaders/library.hpp"
#include "webgpu/shaders/loader.hpp"
#include "webgpu/shaders/tape_function.hpp"
#include "webgpu/shaders/teams.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view skeleton =
#include "wgsl/rows.wgsl.inc"
    ;

// The elements that an invocation should hold. On an H100, half as many was up to 20% slower.
constexpr std::int64_t wanted_elements = 32;
// With fewer invocations than this, an H100 finishes sooner if rows are spread over more.
constexpr std::int64_t wanted_invocations = 65536;
constexpr std::size_t workgroup_bytes = 16384;

const Elements& elements_of(const std::variant<Map, Reduce>& step) {
  return std::visit([](const auto& each) -> const Elements& { return each.elements; }, step);
}

bool lies_side_by_side(const RowGroup& group) { return elements_of(group.steps[0]).operands[0].strides.back() != 1; }

// 16 bytes of the first operand, or less where the rows of some step are not a whole number of those.
int width_for(const RowGroup& group) {
  if (lies_side_by_side(group)) return 1;
  auto width = static_cast<std::int64_t>(16 / size_of(elements_of(group.steps[0]).operands[0].dtype));
  for (const auto& step : group.steps) {
    const Elements& elements = elements_of(step);
    if (elements.size() > group.rows) width = std::gcd(width, std::gcd(elements.shape.back(), group.length));
  }
  return static_cast<int>(width);
}

Teams teams_for(const RowGroup& group, int width) {
  const std::int64_t vectors = group.length / width;
  const bool interleaved = lies_side_by_side(group);
  // Loads are coalesced if 8 lanes go along a row, or 32 rows side by side.
  const std::int64_t fewest = interleaved ? 1 : std::min<std::int64_t>(ceil_div(vectors, 2), 8);
  const std::int64_t most = std::min(vectors, interleaved ? workgroup_size / 32 : workgroup_size);
  const std::int64_t wanted =
      std::max({ceil_div(group.length, wanted_elements), wanted_invocations / group.rows, fewest});
  return {static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::min(wanted, most)))), interleaved};
}

// Equal for operands that have the same element at each position.
using View = std::tuple<int, std::int64_t, DType, Shape, Shape>;

View view_of(const Shape& shape, const Operand& operand) {
  if (is_dense(shape, operand.strides)) return {operand.buffer, operand.offset, operand.dtype, {}, {}};
  return {operand.buffer, operand.offset, operand.dtype, shape, operand.strides};
}

class RowsShader {
 public:
  RowsShader(const RowGroup& group, const Graph& graph, const Target& target, Range rows)
      : group_(group),
        graph_(graph),
        rows_(rows),
        width_(width_for(group)),
        teams_(teams_for(group, width_)),
        runs_(static_cast<int>(ceil_div(group.length / width_, teams_.lanes))),
        shader_(target) {
    shader_.uniform("first_row", rows.first);
    shader_.uniform("end_row", rows.end);
    shader_.uniform("vectors", group.length / width_);
    for (int run = 0; run < runs_; ++run) {
      // Only the last run can pass the end of the row.
      const bool is_partial = (run + std::int64_t{1}) * teams_.lanes * width_ > group.length;
      const std::string column = fmt::format("lane + {}u", run * teams_.lanes);
      body_.let(fmt::format("within{}", run), is_partial ? column + " < u.vectors" : "true");
      body_.let(fmt::format("exists{}", run), fmt::format("(row < u.end_row) & within{}", run));
      body_.let(fmt::format("column{}", run), is_partial ? fmt::format("min({}, u.vectors - 1u)", column) : column);
      body_.let(fmt::format("vector{}", run), fmt::format("held_row * u.vectors + column{}", run));
    }
  }

  // Nothing if it needs more workgroup memory or bindings than every device has.
  std::optional<Dispatch> build() && {
    for (const auto& step : group_.steps) {
      const std::string name = fmt::format("step{}", count_++);
      std::visit([&](const auto& each) { add(each, name, evaluate(each.elements, name)); }, step);
    }
    const std::string entry(entry_point(shader_.target()));
    Dispatch dispatch = std::move(shader_).finish(teams_.interleaved ? "rows.columns" : "rows", skeleton,
                                                  {{"lanes", literal(teams_.lanes)},
                                                   {"slots", literal(teams_.slots())},
                                                   {"lane", teams_.lane()},
                                                   {"slot", teams_.slot()},
                                                   {"body", body_.text()},
                                                   {"entry_point", entry}},
                                                  teams_.groups_for(rows_.size()));
    if (dispatch.windows.size() > most_bindings || state_bytes_ * workgroup_size > workgroup_bytes) return std::nullopt;
    return dispatch;
  }

 private:
  // Those of a run's first element, for elements whose last axis is the row. No position has to be divided for them.
  Texts coordinates(const Elements& elements, int run) {
    const auto [found, is_new] = row_coordinates_.try_emplace(elements.shape);
    if (is_new && elements.shape.size() > 1) {
      const std::string name = fmt::format("row{}", row_coordinates_.size());
      found->second =
          Indexer(shader_, name, elements, 0, elements.shape.size() - 1).coordinates(body_, name + "_c", "held_row");
    }
    Texts all = found->second;
    all.push_back(fmt::format("(column{} * {}u)", run, width_));
    return all;
  }

  // The tape's raw results: for each element that the invocation holds, or for its row.
  Texts evaluate(const Elements& elements, const std::string& name) {
    const std::int64_t in_row = elements.size() / group_.rows;
    const int width = in_row > 1 ? width_ : 1;
    Loader loader(shader_, name, elements, {rows_.first * in_row, rows_.end * in_row}, width, Fit::vectors,
                  [&](const Operand& operand) { return !registers_.contains(operand.buffer); });
    std::vector<Loader::Run> runs;
    Texts conditions;
    for (int run = 0; run < (in_row > 1 ? runs_ : 1); ++run) {
      runs.push_back(
          {body_, fmt::format("{}_run{}", name, run), in_row > 1 ? fmt::format("vector{}", run) : "held_row"});
      if (in_row > 1 && elements.shape.back() == in_row) runs.back().coordinates = {coordinates(elements, run)};
      conditions.resize(conditions.size() + width, fmt::format("exists{}", run));
    }
    std::vector<Texts> columns;
    for (const Operand& operand : elements.operands) {
      if (const auto held = registers_.find(operand.buffer); held != registers_.end()) {
        columns.push_back(held->second.size() == 1 ? Texts(conditions.size(), held->second[0]) : held->second);
        continue;
      }
      // An operand that an earlier step loaded is still in registers.
      Texts fresh;
      Texts& loaded = in_row > 1 && operand.is_plain() ? loaded_[view_of(elements.shape, operand)] : fresh;
      for (std::size_t run = 0; loaded.size() < conditions.size(); ++run) {
        std::ranges::move(loader.load(columns.size(), runs[run]), std::back_inserter(loaded));
      }
      columns.push_back(loaded);
    }
    return apply_tape(shader_, body_, name, elements, columns, conditions);
  }

  void add(const Map& map, const std::string& name, const Texts& results) {
    const Operand& to = map.destination;
    if (map.fills_densely()) return keep(to.buffer, to.dtype, map.elements.size() / group_.rows, name, results);
    if (graph_.buffers[to.buffer].role == Buffer::Role::local) return;
    const Extent extent = extent_of(map.elements, to, {rows_.first * group_.length, rows_.end * group_.length});
    const Storage storage = bind_destination(shader_, name + "_output", to.buffer, to.dtype, extent, 1);
    const std::string start = shader_.uniform(name + "_start", to.offset - storage.first);
    const Indexer indexer(shader_, name + "_output", map.elements, 0, map.elements.shape.size());
    for (int run = 0; run < runs_; ++run) {
      Lines store;
      store_exactly(store, storage, start + indexer.terms(to, coordinates(map.elements, run)), {results[run]});
      body_.add(fmt::format("if (exists{}) {{\n{}}}", run, store.indented()));
    }
  }

  void add(const Reduce& reduce, const std::string& name, const Texts& elements) {
    const std::string n = std::to_string(count_);
    const DType lane = reduce.elements.tape.dtype();
    const FoldSource fold = fold_source(reduce.fold, lane, n);
    state_bytes_ += fold.parts * size_of(lane);
    shader_.uniform("parameter" + n, reduce.fold.parameter, lane);
    declare_fold(shader_, teams_, fold, n);
    declare_tape(shader_, name + "_epilogue", reduce.epilogue);

    Lines adds;
    adds.add(fmt::format("state{0} = fold_start{0}();", n));
    for (int run = 0; run < runs_; ++run) {
      adds.add(fmt::format("if (within{}) {{", run));
      for (int i = 0; i < width_; ++i)
        adds.add(
            fmt::format("  state{0} = fold_add{0}(state{0}, {1});", n, from_raw(elements[run * width_ + i], lane)));
      adds.add("}");
    }
    body_.add(fmt::format("var state{0}: State{0};", n));
    body_.add(has_rare_path(fold.text)
                  ? fmt::format("careful = false;\nunusual = false;\n{}careful = true;\nif (unusual) {{\n{}}}",
                                adds.text(), adds.indented())
                  : adds.text());
    const std::string folded = to_raw(fmt::format("fold_finish{0}(merge_lanes{0}(state{0}, local))", n), lane);
    keep(reduce.output, reduce.epilogue.dtype(), 1, name,
         {body_.let(name + "_result", fmt::format("{}_epilogue({})", name, folded))});
  }

  // Holds a step's results for later steps, and stores them if they are needed after the group.
  void keep(int buffer, DType dtype, std::int64_t in_row, const std::string& name, const Texts& results) {
    registers_[buffer] = results;
    if (graph_.buffers[buffer].role == Buffer::Role::local) return;
    // Narrow elements that do not fill words are stored one by one.
    const int width = in_row > 1 && width_ * size_of(dtype) >= 4 ? width_ : 1;
    const Storage storage = bind_destination(shader_, name + "_output", buffer, dtype,
                                             {rows_.first * in_row, rows_.end * in_row - 1}, width);
    const std::string start = shader_.uniform(name + "_start", storage.first / width);
    for (int i = 0; i < std::ssize(results); i += width) {
      const int run = i / width_;
      const std::string at = in_row == 1       ? "row"
                             : width == width_ ? fmt::format("vector{}", run)
                                               : fmt::format("vector{} * {}u + {}u", run, width_, i % width_);
      Lines store;
      store_exactly(store, storage, fmt::format("{} - {}", at, start),
                    Texts(results.begin() + i, results.begin() + i + width));
      body_.add(fmt::format("if (exists{}{}) {{\n{}}}", run, in_row == 1 ? " & (lane == 0u)" : "", store.indented()));
    }
  }

  const RowGroup& group_;
  const Graph& graph_;
  Range rows_;
  int width_;
  Teams teams_;
  int runs_;  // Vectors for each invocation.
  int count_ = 0;
  std::size_t state_bytes_ = 0;
  Shader shader_;
  Lines body_;
  std::map<int, Texts> registers_;  // What earlier steps wrote, by buffer.
  std::map<Shape, Texts> row_coordinates_;
  std::map<View, Texts> loaded_;
};

// Halves the rows until every binding fits the device.
bool add_rows(const RowGroup& group, const Graph& graph, const Target& target, Range rows,
              std::vector<Dispatch>& dispatches) {
  std::optional<Dispatch> dispatch = RowsShader(group, graph, target, rows).build();
  if (!dispatch) return false;
  if (std::ranges::all_of(dispatch->windows,
                          [&](const Window& window) { return window.size <= target.binding_limit; })) {
    dispatches.push_back(*std::move(dispatch));
    return true;
  }
  const std::int64_t middle = rows.first + rows.size() / 2;
  // Rows that lie side by side each span most of their tensor.
  return rows.size() > 1 && !lies_side_by_side(group) &&
         add_rows(group, graph, target, {rows.first, middle}, dispatches) &&
         add_rows(group, graph, target, {middle, rows.end}, dispatches);
}

}  // namespace

void add_dispatches(const RowGroup& group, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches) {
  const std::size_t before = dispatches.size();
  if (!target.forced_variant.starts_with("reduce.") && add_rows(group, graph, target, {0, group.rows}, dispatches))
    return;
  dispatches.resize(before);
  for (const int written : writes_of(group)) {
    Buffer& buffer = graph.buffers[written];
    if (buffer.role != Buffer::Role::local) continue;
    buffer = {Buffer::Role::scratch, static_cast<int>(graph.scratch.size()), buffer.bytes};
    graph.scratch.push_back(buffer.bytes);
  }
  for (const auto& step : group.steps)
    std::visit([&](const auto& each) { add_dispatches(each, graph, target, dispatches); }, step);
}

}  // namespace opkiln::webgpu
