#include "webgpu/shaders/sums.hpp"

#include "core/error.hpp"
#include "webgpu/shaders/arrays.hpp"
#include "webgpu/shaders/loader.hpp"
#include "webgpu/shaders/symbol.hpp"
#include "webgpu/shaders/tape_function.hpp"

namespace opkiln::webgpu {
namespace {

Texts numbered(std::string_view pattern, int count) {
  Texts texts;
  texts.reserve(count);
  for (int i = 0; i < count; ++i) texts.push_back(fmt::format(fmt::runtime(pattern), i));
  return texts;
}

std::string parameters_for(DType lane, int width) {
  return fmt::format("position: u32, {}", fmt::join(numbered(fmt::format("x{{}}: {}", wgsl_type(lane)), width), ", "));
}

}  // namespace

Operand destination_of(const Sums& sums) {
  if (!sums.epilogue) return {sums.buffer, sums.dtype, 0, {}};
  return {sums.epilogue->destination.buffer, sums.epilogue->destination.dtype, 0, {}};
}

void declare_fused(Shader& shader, const std::string& name, const Elements& elements, int local, DType lane,
                   Range positions, int width) {
  const std::int64_t row = elements.shape.back();
  const Fit fit = row % width == 0 ? Fit::vectors : row < width ? Fit::elements : Fit::ragged;
  const std::string tape = name + "_element";
  Loader loader(shader, tape, elements, positions, width, fit,
                [&](const Operand& operand) { return operand.buffer != local; });
  Lines lines;
  Loader::Run run{lines, "run", lines.let("vector", "position / " + literal(width))};
  std::vector<Texts> columns;
  columns.reserve(elements.operands.size());
  for (std::size_t k = 0; k < elements.operands.size(); ++k)
    columns.push_back(elements.operands[k].buffer == local ? numbered(to_raw("x{}", lane), width)
                                                           : loader.load(k, run));
  const Texts results = apply_tape(shader, lines, tape, elements, columns, Texts(width, "true"));
  lines.add(fmt::format("return array({});", fmt::join(results, ", ")));
  shader.declare(fmt::format("fn {}({}) -> array<{}, {}> {{\n{}}}\n", name, parameters_for(lane, width),
                             raw_type(elements.tape.dtype()), width, lines.indented()));
}

void declare_sums(Shader& shader, const Sums& sums, Range positions, int width) {
  Lines lines;
  if (sums.epilogue) {
    declare_fused(shader, "epilogue", sums.epilogue->elements, sums.buffer, sums.dtype, positions, width);
    lines.let("y", fmt::format("epilogue(position, {})", fmt::join(numbered("x{}", width), ", ")));
  }
  const Operand to = destination_of(sums);
  const int run = width * size_of(to.dtype) < 4 ? 1 : width;
  const Storage storage =
      bind_destination(shader, "output", to.buffer, to.dtype, {positions.first, positions.end - 1}, run);
  lines.let("at", fmt::format("(position - {}) / {}u", shader.uniform("output_start", storage.first), run));
  const Texts results = numbered(sums.epilogue ? "y[{}]" : to_raw("x{}", sums.dtype), width);
  for (int i = 0; i < width; i += run)
    store_exactly(lines, storage, positions_from("at", width)[i],
                  Texts(results.begin() + i, results.begin() + i + run));
  shader.declare(fmt::format("fn store_sums({}) {{\n{}}}\n", parameters_for(sums.dtype, width), lines.indented()));
}

std::string store_block(Shader& shader, const Space& space, int row_group, int column_group, const Texts& rows,
                        const Texts& columns, const Block& block, int width, std::string_view shift) {
  const std::string row_count = shader.uniform("sums_rows", space.size(row_group));
  const std::string column_count = shader.uniform("sums_columns", space.size(column_group));
  Lines lines;
  lines.let("sums_at", fmt::format("{} + {} + {}", shader.uniform("sums_start", space.operand("sums").offset),
                                   space.offset(shader, "sums", batch_group, "batch"), shift));
  for (std::size_t i = 0; i < rows.size(); ++i)
    lines.let(fmt::format("row{}_at", i), space.offset(shader, "sums", row_group, rows[i]));
  for (std::size_t j = 0; j < columns.size(); j += width) {
    Lines column;
    column.let("at", "sums_at + " + space.offset(shader, "sums", column_group, columns[j]));
    for (std::size_t i = 0; i < rows.size(); ++i) {
      column.add(fmt::format("if ({} < {}) {{\n  store_sums(at + row{}_at, {});\n}}", rows[i], row_count, i,
                             fmt::join(std::span(block[i]).subspan(j, width), ", ")));
    }
    lines.add(fmt::format("if ({} < {}) {{\n{}}}", columns[j], column_count, column.indented()));
  }
  return lines.text();
}

void add_with_epilogue(const Sums& sums, const SumsGenerator& generate, Graph& graph, const Target& target,
                       std::vector<Dispatch>& dispatches) {
  std::vector<Dispatch> fused = generate(sums);
  if (sums.epilogue &&
      !std::ranges::all_of(fused, [&](const Dispatch& each) { return can_bind(each.windows, target); }))
    return add_before_epilogue(sums, generate, graph, target, dispatches);
  std::ranges::move(fused, std::back_inserter(dispatches));
}

void add_before_epilogue(const Sums& sums, const SumsGenerator& generate, Graph& graph, const Target& target,
                         std::vector<Dispatch>& dispatches) {
  const int buffer =
      sums.epilogue ? add_scratch(graph, sums.dtype, sums.epilogue->elements.size()).buffer : sums.buffer;
  std::ranges::move(generate({buffer, sums.dtype}), std::back_inserter(dispatches));
  if (!sums.epilogue) return;
  Map map = *sums.epilogue;
  for (Operand& operand : map.elements.operands)
    operand.buffer = operand.buffer == sums.buffer ? buffer : operand.buffer;
  add_dispatches(map, graph, target, dispatches);
}

}  // namespace opkiln::webgpu
