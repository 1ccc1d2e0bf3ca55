#include "webgpu/shaders/loader.hpp"

#include "core/error.hpp"
#include "webgpu/shaders/library.hpp"
#include "webgpu/shaders/tape_function.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view careful_loop =
    R"(// Keeps the rare paths to one copy, and their arrays out of the entry point, where they would always be zeroed.
fn {4}_carefully({0}) -> array<{1}, {2}> {{
  var y: array<{1}, {2}>;
  for (var i = 0u; i < {2}u + u.zero; i++) {{
    y[i] = {4}({3});
  }}
  return y;
}}
)";

}  // namespace

Extent extent_of(const Elements& elements, const Operand& operand, Range range) {
  const Extent extent = extent_along(elements, operand, 0, elements.shape.size(), range);
  return {operand.offset + extent.low, operand.offset + extent.high};
}

Loader::Loader(Shader& shader, std::string name, const Elements& elements, Range range, int width, Fit fit,
               const std::function<bool(const Operand&)>& wanted)
    : shader_(shader),
      name_(std::move(name)),
      elements_(elements),
      width_(width),
      fit_(fit),
      indexer_(shader, name_, elements, 0, elements.shape.size()) {
  for (const Operand& operand : elements.operands) {
    inputs_.push_back(wanted && !wanted(operand)
                          ? Storage()
                          : bind_operand(shader, fmt::format("{}_x{}", name_, inputs_.size()), operand,
                                         extent_of(elements, operand, range), loads_as_vector(operand) ? width : 1));
  }
  declare_tape(shader, name_, elements.tape);
}

const Texts& Loader::coordinates(Run& run, int i) {
  if (run.coordinates.empty()) {
    const std::string position = run.lines.let(run.name + "_position", fmt::format("({}) * {}u", run.vector, width_));
    run.coordinates.push_back(indexer_.coordinates(run.lines, run.name + "_c", position));
  }
  for (int known = static_cast<int>(run.coordinates.size()); known <= i; ++known) {
    Texts next = run.coordinates[0];
    next.back() = fmt::format("({} + {}u)", next.back(), known);
    run.coordinates.push_back(fit_ == Fit::vectors ? next
                                                   : indexer_.next(run.lines, fmt::format("{}_{}_c", run.name, known),
                                                                   run.coordinates.back()));
  }
  return run.coordinates[i];
}

const Texts& Loader::next_row(Run& run) {
  if (run.next_row.empty()) {
    const Texts& here = coordinates(run, 0);
    run.lines.let(run.name + "_left", fmt::format("{} - {}", indexer_.dimension(here.size() - 1), here.back()));
    run.next_row = indexer_.next(run.lines, run.name + "_next", Texts(here.begin(), here.end() - 1));
  }
  return run.next_row;
}

// Whether a run's elements of an operand are consecutive, fill words, and start at a multiple of their number.
bool Loader::loads_as_vector(const Operand& operand) const {
  if (!operand.is_plain() || width_ * size_of(operand.dtype) < 4) return false;
  return is_dense(elements_.shape, operand.strides) ? operand.offset % width_ == 0 && operand.strides.back() == 1
                                                    : fit_ == Fit::vectors && has_aligned_rows(operand, width_);
}

Texts Loader::load(std::size_t index, Run& run) {
  const Operand& operand = elements_.operands[index];
  const Storage& storage = inputs_[index];
  const std::string name = fmt::format("{}_x{}", run.name, index);
  const std::string start_name = fmt::format("{}_x{}_start", name_, index);
  const bool dense = is_dense(elements_.shape, operand.strides);
  const bool as_vector = loads_as_vector(operand);
  if (as_vector && dense) {
    const std::string start = shader_.uniform(start_name, (operand.offset - storage.first) / width_);
    return load_vector(run.lines, name, storage, fmt::format("{} + {}", run.vector, start), width_);
  }
  const std::string start = shader_.uniform(start_name, operand.offset - storage.first);
  if (period_of(elements_.shape, operand.strides) == 1)
    return Texts(width_, load_element(run.lines, name, storage, start));
  const auto offset = [&](int i) {
    return dense ? fmt::format("({}) * {}u + {}u + {}", run.vector, width_, i, start)
                 : start + indexer_.terms(operand, coordinates(run, i));
  };
  if (as_vector) return load_vector(run.lines, name, storage, fmt::format("({}) / {}u", offset(0), width_), width_);

  const bool same_along_row = operand.strides.back() == 0 && fit_ != Fit::elements;
  Texts loaded(same_along_row ? width_ : 1, load_element(run.lines, name, storage, offset(0)));
  if (same_along_row && fit_ == Fit::ragged) {
    const std::string following =
        load_element(run.lines, name + "_next", storage, start + indexer_.terms(operand, next_row(run)));
    for (int i = 1; i < width_; ++i)
      loaded[i] = fmt::format("select({}, {}, {}u >= {}_left)", loaded[0], following, i, run.name);
  }
  for (int i = static_cast<int>(loaded.size()); i < width_; ++i) {
    loaded.push_back(load_element(run.lines, fmt::format("{}_{}", name, i), storage, offset(i)));
  }
  return loaded;
}

Texts apply_tape(Shader& shader, Lines& lines, const std::string& name, const Elements& elements,
                 const std::vector<Texts>& columns, const Texts& conditions) {
  const std::vector<Step>& steps = elements.tape.steps;
  const bool checks = std::ranges::count(steps, Step::Kind::check, &Step::kind) > 0;
  const bool speculates = std::ranges::any_of(steps, [](const Step& step) {
    return step.kind == Step::Kind::formula &&
           has_rare_path(function_name(step.name, step.dtype, step.subnormals) + "(");
  });
  if (speculates) lines.add("careful = false;\nunusual = false;");
  Texts results;
  for (std::size_t i = 0; i < conditions.size(); ++i) {
    Texts arguments;
    for (const Texts& column : columns) arguments.push_back(column[i]);
    // Past the end there are no indices, only whatever the buffer holds.
    if (checks) lines.add(fmt::format("reporting = {};", conditions[i]));
    lines.add(fmt::format("var {} = {}({});", results.emplace_back(fmt::format("{}_y{}", name, i)), name,
                          fmt::join(arguments, ", ")));
  }
  if (!speculates) return results;

  Texts parameters;
  Texts arguments;
  Texts arrays;
  for (std::size_t k = 0; k < columns.size(); ++k) {
    const Operand& operand = elements.operands[k];
    parameters.push_back(
        fmt::format("x{}: array<{}, {}>", k, operand.bounds ? "u32" : raw_type(operand.dtype), results.size()));
    arguments.push_back(fmt::format("x{}[i]", k));
    arrays.push_back(fmt::format("array({})", fmt::join(columns[k], ", ")));
  }
  shader.declare(fmt::format(careful_loop, fmt::join(parameters, ", "), raw_type(elements.tape.dtype()), results.size(),
                             fmt::join(arguments, ", "), name));
  if (checks) lines.add("reporting = false;");
  lines.add(fmt::format("careful = true;\nif (unusual) {{\n  let again = {}_carefully(\n    {});", name,
                        fmt::join(arrays, ",\n    ")));
  for (std::size_t i = 0; i < results.size(); ++i) lines.add(fmt::format("  {} = again[{}];", results[i], i));
  lines.add("}");
  return results;
}

}  // namespace opkiln::webgpu
