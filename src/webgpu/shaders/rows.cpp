#include <bit>
#include <map>
#include <numeric>

#include "core/error.hpp"
#include "webgpu/shaders/library.hpp"
#include "webgpu/shaders/loader.hpp"
#include "webgpu/shaders/tape_function.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view skeleton =
#include "wgsl/rows.wgsl.inc"
    ;
constexpr std::string_view merge_skeleton =
#include "wgsl/merge_row.wgsl.inc"
    ;

// The elements that an invocation should hold.
constexpr std::int64_t wanted_elements = 16;
constexpr std::int64_t few_vectors = 32768;
constexpr std::size_t most_bindings = 8;
constexpr std::size_t workgroup_bytes = 16384;

const Elements& elements_of(const std::variant<Map, Reduce>& step) {
  return std::visit([](const auto& each) -> const Elements& { return each.elements; }, step);
}

// 16 bytes of the first operand, or less where the rows of some step are not a whole number of those.
int width_for(const RowGroup& group) {
  auto width = static_cast<std::int64_t>(16 / size_of(elements_of(group.steps[0]).operands[0].dtype));
  for (const auto& step : group.steps) {
    const Elements& elements = elements_of(step);
    if (elements.size() > group.rows) width = std::gcd(width, std::gcd(elements.shape.back(), group.length));
  }
  return static_cast<int>(width);
}

class RowsShader {
 public:
  RowsShader(const RowGroup& group, const Graph& graph, const Target& target, Range rows)
      : group_(group), graph_(graph), rows_(rows), width_(width_for(group)), shader_(target) {
    const std::int64_t vectors = group.length / width_;
    // Few rows cannot fill a GPU, and finish sooner spread over as many invocations as they have vectors.
    const bool few = group.rows * vectors <= few_vectors;
    const std::int64_t wanted = few ? vectors : std::min(ceil_div(group.length, wanted_elements), vectors);
    lanes_ = std::min(static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(wanted))), workgroup_size);
    runs_ = static_cast<int>(ceil_div(vectors, lanes_));
    shader_.uniform("lane_bits", std::countr_zero(static_cast<std::uint64_t>(lanes_)));
    shader_.uniform("first_row", rows.first);
    shader_.uniform("end_row", rows.end);
    shader_.uniform("vectors", vectors);
    for (int run = 0; run < runs_; ++run) {
      body_.let(fmt::format("exists{}", run), fmt::format("(row < u.end_row) & (lane + {}u * lanes < u.vectors)", run));
      body_.let(fmt::format("vector{}", run),
                fmt::format("min(row, u.end_row - 1u) * u.vectors + min(lane + {}u * lanes, u.vectors - 1u)", run));
    }
  }

  // Nothing if it needs more workgroup memory or bindings than every device has.
  std::optional<Dispatch> build() && {
    for (const auto& step : group_.steps) {
      const std::string name = fmt::format("step{}", count_++);
      std::visit([&](const auto& each) { add(each, name, evaluate(each.elements, name)); }, step);
    }
    Dispatch dispatch = std::move(shader_).finish("rows", skeleton, {{"body", body_.text()}},
                                                  ceil_div(rows_.size() * lanes_, workgroup_size));
    if (dispatch.windows.size() > most_bindings || state_bytes_ * workgroup_size > workgroup_bytes) return std::nullopt;
    return dispatch;
  }

 private:
  // The tape's raw results: for each element that the invocation holds, or for its row.
  Texts evaluate(const Elements& elements, const std::string& name) {
    const std::int64_t in_row = elements.size() / group_.rows;
    const int width = in_row > 1 ? width_ : 1;
    Loader loader(shader_, name, elements, {rows_.first * in_row, rows_.end * in_row}, width, Fit::vectors,
                  [&](const Operand& operand) { return !registers_.contains(operand.buffer); });
    std::vector<Loader::Run> runs;
    Texts conditions;
    for (int run = 0; run < (in_row > 1 ? runs_ : 1); ++run) {
      runs.push_back({body_, fmt::format("{}_run{}", name, run),
                      in_row > 1 ? fmt::format("vector{}", run) : "min(row, u.end_row - 1u)"});
      conditions.resize(conditions.size() + width, fmt::format("exists{}", run));
    }
    std::vector<Texts> columns;
    for (const Operand& operand : elements.operands) {
      if (const auto held = registers_.find(operand.buffer); held != registers_.end()) {
        columns.push_back(held->second.size() == 1 ? Texts(conditions.size(), held->second[0]) : held->second);
        continue;
      }
      // A dense operand that an earlier step loaded is still in registers.
      const bool shared = in_row > 1 && operand.is_plain() && is_dense(elements.shape, operand.strides);
      Texts fresh;
      Texts& loaded = shared ? loaded_[{operand.buffer, operand.offset, operand.dtype}] : fresh;
      for (std::size_t run = 0; loaded.size() < conditions.size(); ++run) {
        std::ranges::move(loader.load(columns.size(), runs[run]), std::back_inserter(loaded));
      }
      columns.push_back(loaded);
    }
    return apply_tape(shader_, body_, name, elements, columns, conditions);
  }

  void add(const Map& map, const std::string& name, const Texts& results) {
    keep(map.destination.buffer, map.destination.dtype, map.elements.size() / group_.rows, name, results);
  }

  void add(const Reduce& reduce, const std::string& name, const Texts& elements) {
    const std::string n = std::to_string(count_);
    const DType lane = reduce.elements.tape.dtype();
    const FoldSource fold = fold_source(reduce.fold, lane, n);
    state_bytes_ += fold.parts * size_of(lane);
    shader_.uniform("parameter" + n, reduce.fold.parameter, lane);
    shader_.declare(fold.text + "\n" + fill(merge_skeleton, {{"n", n}}));
    declare_tape(shader_, name + "_epilogue", reduce.epilogue);

    Lines adds;
    adds.add(fmt::format("state{0} = fold_start{0}();", n));
    for (int run = 0; run < runs_; ++run) {
      adds.add(fmt::format("if (exists{}) {{", run));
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
    const std::string folded = to_raw(fmt::format("fold_finish{0}(merge_row{0}(state{0}, local))", n), lane);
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
  std::int64_t lanes_ = 1;
  int runs_ = 1;  // Vectors for each invocation.
  int count_ = 0;
  std::size_t state_bytes_ = 0;
  Shader shader_;
  Lines body_;
  std::map<int, Texts> registers_;  // What earlier steps wrote, by buffer.
  std::map<std::tuple<int, std::int64_t, DType>, Texts> loaded_;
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
  return rows.size() > 1 && add_rows(group, graph, target, {rows.first, middle}, dispatches) &&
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
