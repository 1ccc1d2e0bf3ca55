#include "webgpu/shaders/factor.hpp"

#include "core/error.hpp"
#include "webgpu/shaders/symbol.hpp"
#include "webgpu/shaders/tape_function.hpp"

namespace opkiln::webgpu {

namespace {

std::string with_keyword(std::string_view lets, std::string_view keyword) {
  std::string text;
  while (!lets.empty()) {
    const std::string_view line = lets.substr(0, lets.find('\n') + 1);
    (text += keyword) += line.substr(std::string_view("let ").size());
    lets.remove_prefix(line.size());
  }
  return text;
}

}  // namespace

std::string as_variables(std::string_view lets) { return with_keyword(lets, "var "); }
std::string as_assignments(std::string_view lets) { return with_keyword(lets, ""); }

Texts Matrix::guards() const {
  Texts names;
  for (int axis = 0; axis < 3; ++axis) {
    if (space.has(guard(axis))) names.push_back(guard(axis));
  }
  return names;
}

bool Matrix::has_vectors(int group, int width) const {
  return width * size_of(space.operand(name).dtype) >= 4 && guards().empty() && space.has_runs(name, group, width);
}

bool Matrix::runs_along_depth() const {
  // Only image patches have bounds, and neighbouring ones overlap.
  if (space.operand(name).bounds || space.size(depth) == 1) return false;
  return space.size(lines) == 1 || std::abs(space.stride(name, depth)) < std::abs(space.stride(name, lines));
}

FactorReader::FactorReader(Shader& shader, Matrix matrix, int steps, bool quads)
    : shader_(shader),
      matrix_(std::move(matrix)),
      steps_(steps),
      line_width_(quads && matrix_.has_vectors(matrix_.lines, 4) ? 4 : 1),
      step_width_(line_width_ == 1 && matrix_.has_vectors(matrix_.depth, steps) ? steps : 1) {
  const auto bind = [&](const std::string& name, int width) {
    const Operand& operand = matrix_.space.operand(name);
    return shader.bind(name + "_buffer", operand.buffer, operand.dtype, matrix_.space.extent(name), width, false);
  };
  storage_ = bind(matrix_.name, line_width_ * step_width_);
  if (matrix_.space.has(matrix_.zero())) zeros_ = bind(matrix_.zero(), 1);
}

std::string FactorReader::start_of(const std::string& name, std::int64_t first, const std::string& line) {
  const Space& space = matrix_.space;
  const std::string start = shader_.uniform(name + "_start", space.operand(name).offset - first);
  const std::string problem = space.offset(shader_, name, batch_group, "batch");
  return fmt::format("{} + {} + {}", start, problem, space.offset(shader_, name, matrix_.lines, line));
}

std::vector<FactorReader::Line> FactorReader::locate(Lines& code, const std::string& prefix, const Texts& positions) {
  const std::string count = shader_.uniform(matrix_.name + "_lines", matrix_.space.size(matrix_.lines));
  std::vector<Line> lines(positions.size());
  for (int i = 0; i < std::ssize(lines); ++i) {
    const std::string name = fmt::format("{}_line{}", prefix, i);
    const int room = line_width_ - i % line_width_;
    code.let(name, fmt::format("min({}, {} - {}u)", positions[i], count, room));
    if (room == line_width_) lines[i].offset = code.let(name + "_at", start_of(matrix_.name, storage_.first, name));
    if (matrix_.space.has(matrix_.zero())) {
      const std::string raw = load_element(code, name + "_zero", zeros_, start_of(matrix_.zero(), zeros_.first, name));
      lines[i].zero = widened(raw, zeros_.dtype, matrix_.lane(), shader_.target());
    }
    for (const std::string& guard : matrix_.guards())
      lines[i].coordinates.push_back(code.let(fmt::format("{}_{}", name, guard), start_of(guard, 0, name)));
  }
  return lines;
}

Block FactorReader::read(Lines& code, const std::string& prefix, const std::vector<Line>& lines,
                         const std::string& first, const std::string& end) {
  const Space& space = matrix_.space;
  const Texts guards = matrix_.guards();
  const Texts steps = positions_from(first, steps_);
  const int width = line_width_ * step_width_;
  Block block(lines.size(), Texts(steps_));
  for (int k = 0; k < steps_; k += step_width_) {
    const std::string step = fmt::format("{}_step{}", prefix, k);
    code.let(step, end.empty() ? steps[k] : fmt::format("min({}, {} - {}u)", steps[k], end, step_width_));
    code.let(step + "_at", space.offset(shader_, matrix_.name, matrix_.depth, step));
    for (const std::string& guard : guards)
      code.let(fmt::format("{}_{}", step, guard), space.offset(shader_, guard, matrix_.depth, step));

    for (int i = 0; i < std::ssize(lines); i += line_width_) {
      const std::string name = fmt::format("{}_{}", step, i);
      const Texts raw = load_lazily(code, name, storage_, fmt::format("{} + {}_at", lines[i].offset, step), width);
      Texts conditions;
      if (!end.empty()) conditions.push_back(fmt::format("({} < {})", steps[k], end));
      for (std::size_t g = 0; g < guards.size(); ++g) {
        conditions.push_back(fmt::format("({} + {}_{} <= {})", lines[i].coordinates[g], step, guards[g],
                                         shader_.uniform(guards[g] + "_last", space.operand(guards[g]).bounds->high)));
      }

      for (int j = 0; j < width; ++j) {
        const int line = i + j % line_width_;
        std::string value = widened(raw[j], storage_.dtype, matrix_.lane(), shader_.target());
        if (!lines[line].zero.empty()) value = fmt::format("({} - {})", value, lines[line].zero);
        if (!conditions.empty())
          value = fmt::format("select({}(), {}, {})", wgsl_type(matrix_.lane()), value, fmt::join(conditions, " & "));
        block[line][k + j / line_width_] = value;
      }
    }
  }
  return block;
}

Texts positions_from(std::string_view first, int count, int step) {
  Texts positions = {std::string(first)};
  for (int i = 1; i < count; ++i) positions.push_back(fmt::format("{} + {}u", first, i * step));
  return positions;
}

std::string quad_of(const Texts& values, int first) {
  return fmt::format("vec4({})", fmt::join(std::span(values).subspan(first, 4), ", "));
}

Texts values_of(const std::string& quad) { return {quad + ".x", quad + ".y", quad + ".z", quad + ".w"}; }

Block transposed(const Block& block) {
  Block result(block[0].size());
  for (const Texts& row : block) {
    for (std::size_t j = 0; j < row.size(); ++j) result[j].push_back(row[j]);
  }
  return result;
}

std::string multiply_add(const std::string& sums, const std::string& value, const std::string& quad, DType lane) {
  return is_float(lane) ? fmt::format("{0} = fma(vec4({1}), {2}, {0});", sums, value, quad)
                        : fmt::format("{} += {} * {};", sums, value, quad);
}

}  // namespace opkiln::webgpu
