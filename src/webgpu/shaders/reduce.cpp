#include "core/error.hpp"
#include "webgpu/shaders/access.hpp"
#include "webgpu/shaders/library.hpp"
#include "webgpu/shaders/reduce_layout.hpp"
#include "webgpu/shaders/tape_function.hpp"

namespace opkiln::webgpu {
namespace {

using Variant = ReduceLayout::Variant;

constexpr std::string_view skeleton =
#include "wgsl/reduce.wgsl.inc"
    ;

// One of the two stages of a reduction. Where it has several parts, the first leaves a state for each part of each
// output, and the second merges those.
struct Stage {
  const Reduce& reduce;
  const FoldSource& fold;
  ReduceLayout layout;
  int states;          // The buffer between the stages.
  std::int64_t parts;  // Of the first stage.

  DType lane() const { return reduce.elements.tape.dtype(); }
  bool reads_states() const { return layout.variant == Variant::merge; }
  bool writes_states() const { return parts > 1 && !reads_states(); }
  Range states_of(Range outputs) const {
    return {outputs.first * parts * fold.parts, outputs.end * parts * fold.parts};
  }

  Extent extent_of(const Operand& operand, Range outputs, Range part_range) const {
    const Elements& elements = reduce.elements;
    const Range along{layout.start_of(part_range.first), layout.start_of(part_range.end)};
    const Extent kept = extent_along(elements, operand, 0, reduce.kept, outputs);
    const Extent folded = extent_along(elements, operand, reduce.kept, elements.shape.size(), along);
    return {operand.offset + kept.low + folded.low, operand.offset + kept.high + folded.high};
  }

  std::int64_t largest_window(Range outputs, Range part_range) const {
    const Range between = states_of(outputs);
    std::int64_t bytes = parts > 1 ? window_bytes(lane(), {between.first, between.end - 1}) : 0;
    if (!writes_states())
      bytes = std::max(bytes, window_bytes(reduce.epilogue.dtype(), {outputs.first, outputs.end - 1}));
    if (reads_states()) return bytes;
    for (const Operand& operand : reduce.elements.operands) {
      if (operand.is_plain())
        bytes = std::max(bytes, window_bytes(operand.dtype, extent_of(operand, outputs, part_range)));
    }
    return bytes;
  }
};

class ReduceShader {
 public:
  ReduceShader(const Stage& stage, const Target& target, Range outputs, Range parts)
      : stage_(stage),
        reduce_(stage.reduce),
        layout_(stage.layout),
        outputs_(outputs),
        parts_(parts),
        shader_(target) {}

  Dispatch build() && {
    shader_.uniform("parameter", reduce_.fold.parameter, stage_.lane());
    shader_.uniform("length", layout_.length);
    shader_.uniform("band", layout_.band);
    shader_.uniform("parts_in_band", layout_.parts_in_band());
    shader_.uniform("part_length", layout_.part_length);
    shader_.uniform("first_part", parts_.first);
    shader_.uniform("parts_here", parts_.size());
    shader_.uniform("first_output", outputs_.first);
    shader_.uniform("end_output", outputs_.end);
    const Teams teams = layout_.teams();
    declare_fold(shader_, teams, stage_.fold);
    stage_.reads_states() ? read_states() : read_elements();
    const std::string store = stage_.writes_states() ? write_states() : write_results();
    const std::string entry(entry_point(shader_.target()));
    return std::move(shader_).finish(std::string(layout_.name()), skeleton,
                                     {{"result_type", std::string(raw_type(reduce_.epilogue.dtype()))},
                                      {"bounds", bounds_.text()},
                                      {"unroll", literal(layout_.unroll())},
                                      {"unrolled_steps", loads_.text() + adds_.text()},
                                      {"one_step", one_step_},
                                      {"lanes", literal(teams.lanes)},
                                      {"slots", literal(teams.slots())},
                                      {"slot", teams.slot()},
                                      {"lane", teams.lane()},
                                      {"in_parts", fmt::to_string(stage_.writes_states())},
                                      {"store", store},
                                      {"entry_point", entry}},
                                     teams.groups_for(outputs_.size()) * parts_.size());
  }

 private:
  // Calls load(k, step) for each unrolled step, and adds the statements that it returns for those in range. Steps past
  // the end load the last one again.
  template <class Load>
  void for_each_step(const Load& load) {
    for (int k = 0; k < layout_.unroll(); ++k) {
      const std::string step = fmt::format("step + {}u * lanes", k);
      const Texts statements =
          load(k, loads_.let(fmt::format("step{}", k), fmt::format("min({}, end_step - 1u)", step)));
      adds_.add(fmt::format("if ({} < end_step) {{\n  {}\n}}", step, fmt::join(statements, "\n  ")));
      if (k == 0 && has_rare_path(shader_.declarations())) one_step_ = loads_.text() + adds_.text();
    }
  }

  // The index in `storage` of the first value of a state.
  std::string state_index(const Storage& storage, std::string_view part) {
    return fmt::format("(output * {} + {}) * {}u - {}", shader_.uniform("parts", stage_.parts), part, stage_.fold.parts,
                       shader_.uniform("states_start", storage.first));
  }

  void read_states() {
    const Range between = stage_.states_of(outputs_);
    const Storage storage =
        shader_.bind("saved", stage_.states, stage_.lane(), {between.first, between.end - 1}, 1, false);
    bounds_.add("let first_step = begin;\nlet end_step = end;");
    for_each_step([&](int k, const std::string& step) {
      Texts values;
      for (int i = 0; i < stage_.fold.parts; ++i) {
        const std::string index = fmt::format("{} + {}u", state_index(storage, step), i);
        values.push_back(from_raw(load_element(loads_, fmt::format("s{}_{}", k, i), storage, index), stage_.lane()));
      }
      return Texts{fmt::format("state = fold_merge(state, State({}));", fmt::join(values, ", "))};
    });
  }

  void read_elements() {
    const Elements& elements = reduce_.elements;
    const Indexer kept(shader_, "element", elements, 0, reduce_.kept);
    const Indexer folded(shader_, "element", elements, reduce_.kept, elements.shape.size());
    declare_tape(shader_, "element", elements.tape);
    const Texts place = kept.coordinates(bounds_, "c", "output");
    const int width = layout_.width;

    std::vector<Storage> inputs;
    Texts unchanging(elements.operands.size());
    bool masked = false;
    for (std::size_t i = 0; i < elements.operands.size(); ++i) {
      const Operand& operand = elements.operands[i];
      const bool changes = std::any_of(operand.strides.begin() + reduce_.kept, operand.strides.end(), std::identity());
      inputs.push_back(bind_operand(shader_, fmt::format("element_x{}", i), operand,
                                    stage_.extent_of(operand, outputs_, parts_), changes ? width : 1));
      const std::string start = shader_.uniform(fmt::format("x{}_start", i), operand.offset - inputs[i].first);
      const std::string row = bounds_.let(fmt::format("row{}", i), start + kept.terms(operand, place));
      if (!changes) unchanging[i] = load_element(bounds_, fmt::format("x{}", i), inputs[i], row);
      if (!changes || width == 1 || !operand.is_plain()) continue;
      bounds_.let("low", row + " + begin");
      masked = !has_aligned_rows(operand, width) || layout_.length % width != 0;
    }
    bounds_.let("first_step", width == 1 ? "begin" : fmt::format("low / {}u", width));
    bounds_.let("end_step", width == 1 ? "end"
                                       : fmt::format("select((low + end - begin + {}u) / {}u, 0u, begin == end)",
                                                     width - 1, width));

    for_each_step([&](int k, const std::string& step) {
      const Texts along = folded.coordinates(loads_, fmt::format("r{}_", k), step);
      std::vector<Texts> arguments(width, unchanging);
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (!unchanging[i].empty()) continue;
        const std::string name = fmt::format("x{}_{}", i, k);
        const Operand& operand = elements.operands[i];
        const bool as_vector = width > 1 && operand.is_plain();
        Texts loaded = as_vector ? load_vector(loads_, name, inputs[i], step, width) : Texts();
        for (int j = 0; !as_vector && j < width; ++j) {
          const Texts at = width == 1 ? along : Texts{fmt::format("({} * {}u + {}u + begin - low)", step, width, j)};
          loaded.push_back(load_element(loads_, fmt::format("{}_{}", name, j), inputs[i],
                                        fmt::format("row{}{}", i, folded.terms(operand, at))));
        }
        for (int j = 0; j < width; ++j) arguments[j][i] = loaded[j];
      }
      Texts statements;
      for (int j = 0; j < width; ++j) {
        const std::string x = from_raw(fmt::format("element({})", fmt::join(arguments[j], ", ")), stage_.lane());
        const std::string add = fmt::format("state = fold_add(state, {});", x);
        statements.push_back(
            masked ? fmt::format("if ({} * {}u - low + {}u < end - begin) {{ {} }}", step, width, j, add) : add);
      }
      return statements;
    });
  }

  std::string write_states() {
    const Storage storage =
        bind_output(shader_, "outputs", stage_.states, stage_.lane(), stage_.states_of(outputs_), 1);
    Lines lines;
    lines.add("if ((lane != 0u) | (output >= u.end_output)) {\n  return;\n}");
    for (int i = 0; i < stage_.fold.parts; ++i) {
      store_vector(lines, shader_, storage, fmt::format("{} + {}u", state_index(storage, "part"), i),
                   {to_raw(fmt::format("state.s{}", i), stage_.lane())});
    }
    return lines.text();
  }

  std::string write_results() {
    const DType dtype = reduce_.epilogue.dtype();
    const int in_word = static_cast<int>(std::max<std::size_t>(4 / size_of(dtype), 1));
    const Storage storage = bind_output(shader_, "outputs", reduce_.output, dtype, outputs_, in_word);
    declare_tape(shader_, "epilogue", reduce_.epilogue);
    const std::string result = fmt::format("epilogue({})", to_raw("fold_finish(state)", stage_.lane()));
    const std::string start = shader_.uniform("output_start", storage.first);
    Lines lines;
    if (in_word == 1) {
      lines.add("if ((lane != 0u) | (output >= u.end_output)) {\n  return;\n}");
      store_vector(lines, shader_, storage, "output - " + start, {lines.let("result", result)});
      return lines.text();
    }
    lines.add("// Results that share a word meet in workgroup memory.");
    lines.add(fmt::format("if (lane == 0u) {{\n  results[slot] = {};\n}}\nworkgroupBarrier();", result));
    lines.let("first", fmt::format("local * {}u", in_word));
    lines.add("if ((first >= slots) | (group_output + first >= u.end_output)) {\n  return;\n}");
    Texts neighbours;
    for (int i = 0; i < in_word; ++i) neighbours.push_back(fmt::format("results[first + {}u]", i));
    store_vector(lines, shader_, storage, fmt::format("(group_output + first - {}) / {}u", start, in_word), neighbours);
    return lines.text();
  }

  const Stage& stage_;
  const Reduce& reduce_;
  const ReduceLayout& layout_;
  Range outputs_;
  Range parts_;
  Shader shader_;
  Lines bounds_;
  Lines loads_;
  Lines adds_;
  std::string one_step_;
};

struct Box {
  Range outputs;
  Range parts;
};

// Halves the outputs or the parts, whichever helps more, until every binding fits. Returns 0, or else the bytes that
// some binding still needs.
std::int64_t split(const Stage& stage, const Target& target, Box box, std::vector<Box>& boxes) {
  const auto [outputs, parts] = box;
  const std::int64_t bytes = stage.largest_window(outputs, parts);
  if (bytes <= target.binding_limit) {
    boxes.push_back(box);
    return 0;
  }
  const std::int64_t output = outputs.first + round_up(outputs.size() / 2, stage.writes_states() ? 1 : 4);
  const std::int64_t part = parts.first + parts.size() / 2;
  const bool outputs_split = output > outputs.first && output < outputs.end;
  if (!outputs_split && parts.size() == 1) return bytes;
  const bool by_outputs =
      outputs_split && (parts.size() == 1 || stage.largest_window({outputs.first, output}, parts) <
                                                 stage.largest_window(outputs, {parts.first, part}));
  const Box low = by_outputs ? Box{{outputs.first, output}, parts} : Box{outputs, {parts.first, part}};
  const Box high = by_outputs ? Box{{output, outputs.end}, parts} : Box{outputs, {part, parts.end}};
  const std::int64_t needed = split(stage, target, low, boxes);
  return needed != 0 ? needed : split(stage, target, high, boxes);
}

std::int64_t add_stage(const Stage& stage, const Target& target, std::vector<Dispatch>& dispatches) {
  std::vector<Box> boxes;
  const std::int64_t needed = split(stage, target, {{0, stage.reduce.outputs()}, {0, stage.layout.parts()}}, boxes);
  if (needed != 0) return needed;
  for (const Box& box : boxes) dispatches.push_back(ReduceShader(stage, target, box.outputs, box.parts).build());
  return 0;
}

}  // namespace

void add_dispatches(const Reduce& reduce, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches) {
  const FoldSource fold = fold_source(reduce.fold, reduce.elements.tape.dtype());
  Stage stage{reduce, fold, layout_for(reduce, target.forced_variant), static_cast<int>(graph.buffers.size()), 0};
  ReduceLayout& layout = stage.layout;
  // Shorter parts span less memory, unless they still cross from one row of the folded axes to the next.
  for (const std::int64_t row = reduce.elements.shape.back();;) {
    stage.parts = layout.parts();
    const std::int64_t needed = add_stage(stage, target, dispatches);
    if (needed == 0) break;
    if (layout.band != row && layout.part_length < 2 * row) {
      layout.band = row;
    } else if (layout.part_length > layout.width) {
      layout.part_length = round_up(layout.part_length / 2, layout.width);
    } else {
      fail_to_fit(target, needed);
    }
  }
  if (stage.parts == 1) return;
  const std::size_t bytes = stage.states_of({0, reduce.outputs()}).end * size_of(stage.lane());
  graph.buffers.push_back({Buffer::Role::scratch, static_cast<int>(graph.scratch.size()), bytes});
  graph.scratch.push_back(bytes);
  layout = layout_for_merging(reduce, stage.parts);
  if (const std::int64_t needed = add_stage(stage, target, dispatches)) fail_to_fit(target, needed);
}

}  // namespace opkiln::webgpu
