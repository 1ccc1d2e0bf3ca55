#include "webgpu/shaders/dots.hpp"

#include "core/error.hpp"
#include "webgpu/shaders/symbol.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view loop_skeleton =
#include "wgsl/multiply_dots.wgsl.inc"
    ;

}  // namespace

DotSide lines_of(Shader& shader, Lines& code, const Matrix& matrix, const Texts& positions, bool quad, bool has_tail) {
  FactorReader reader(shader, matrix, dot_run, quad);
  const auto located = reader.locate(code, matrix.name, positions);
  return [=](Lines& loads, const std::string& prefix, const std::string& first) mutable {
    return reader.read(loads, prefix, located, first, has_tail ? "end_step" : "");
  };
}

void declare_merge(Shader& shader, const Teams& teams, const std::string& suffix, std::string_view type,
                   std::string_view merge) {
  const std::string text = fmt::format(
      "struct State{0} {{\n  s0: {1},\n}}\n\nfn fold_merge{0}(a: State{0}, b: State{0}) -> State{0} {{\n"
      "  return State{0}({2});\n}}\n",
      suffix, type, merge);
  declare_fold(shader, teams, {1, text}, suffix);
}

Texts multiply_dots(Shader& shader, Lines& code, const Dots& dots, const DotSide& few, const DotSide& quad,
                    const std::string& begin, const std::string& end) {
  const int stride = dots.teams.lanes * dot_run;
  Lines loads;
  Lines multiply;
  Texts sums;
  for (int run = 0; run < dots.unroll; ++run) {
    const std::string first = positions_from("first", dots.unroll, stride)[run];
    const Block right = transposed(quad(loads, fmt::format("right{}", run), first));
    const Block left = few(loads, fmt::format("left{}", run), first);
    while (sums.size() < left.size()) sums.push_back(fmt::format("{}{}", dots.name, sums.size()));
    for (int k = 0; k < dot_run; ++k) {
      const std::string values = multiply.let(fmt::format("quad{}_{}", run, k), quad_of(right[k]));
      for (std::size_t i = 0; i < sums.size(); ++i) multiply.add(multiply_add(sums[i], left[i][k], values, dots.lane));
    }
  }
  const std::string type = fmt::format("vec4<{}>", wgsl_type(dots.lane));
  for (const std::string& sum : sums) code.add(fmt::format("var {} = {}();", sum, type));
  code.add(fill(loop_skeleton, {{"begin", begin},
                                {"end", end},
                                {"lane", dots.teams.lane()},
                                {"run", literal(dot_run)},
                                {"stride", literal(stride * dots.unroll)},
                                {"first_loads", as_variables(loads.text())},
                                {"loads", as_assignments(loads.text())},
                                {"multiply", multiply.text()}}));
  if (dots.teams.lanes == 1) return sums;
  declare_merge(shader, dots.teams, "_" + dots.name, type, "a.s0 + b.s0");
  for (const std::string& sum : sums) {
    if (sum != sums[0]) code.add("workgroupBarrier();");
    code.add(fmt::format("{0} = merge_lanes_{1}(State_{1}({0}), local).s0;", sum, dots.name));
  }
  return sums;
}

}  // namespace opkiln::webgpu
