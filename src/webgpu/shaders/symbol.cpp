#include "webgpu/shaders/symbol.hpp"

#include <cmath>

#include "core/error.hpp"

namespace opkiln::webgpu {
namespace {

thread_local Recorder* current = nullptr;

// How to write an operation on operands {0}, {1} and {2}. An empty entry means the same as `plain`. In `wide`, {3} is
// "i64" or "u64".
struct Spelling {
  std::string_view plain;
  std::string_view wide = {};     // For 64-bit integers.
  std::string_view gradual = {};  // For floats that keep subnormals.
};

Spelling spelling_of(Operation operation) {
  using enum Operation;
  // clang-format off
  switch (operation) {
    case add:         return {"{0} + {1}", "add_64({0}, {1})", "gradual_add_f32({0}, {1})"};
    case subtract:    return {"{0} - {1}", "subtract_64({0}, {1})", "gradual_add_f32({0}, gradual_negate_f32({1}))"};
    case multiply:    return {"{0} * {1}", "multiply_64({0}, {1})", "gradual_multiply_f32({0}, {1})"};
    case divide:      return {"{0} / {1}", "quotient_{3}({0}, {1})", "gradual_divide_f32({0}, {1})"};
    case negate:      return {"-({0})", "negate_64({0})", "gradual_negate_f32({0})"};
    case bit_and:     return {"{0} & {1}"};
    case bit_or:      return {"{0} | {1}"};
    case bit_xor:     return {"{0} ^ {1}"};
    case bit_not:     return {"~({0})"};
    case shift_left:  return {"{0} << u32({1})", "shift_left_64({0}, {1}.x)"};
    case shift_right: return {"{0} >> u32({1})", "shift_down_{3}({0}, {1}.x)"};
    case equal:       return {"{0} == {1}", "all({0} == {1})", "gradual_key({0}, 1) == gradual_key({1}, -1)"};
    case less:        return {"{0} < {1}", "below_{3}({0}, {1})", "gradual_key({0}, 1) < gradual_key({1}, -1)"};
    case less_equal:  return {"{0} <= {1}", "!below_{3}({1}, {0})", "gradual_key({0}, 1) <= gradual_key({1}, -1)"};
    case both:        return {"{0} & {1}"};
    case either:      return {"{0} | {1}"};
    case invert:      return {"!{0}"};
    case select:      return {"select({2}, {1}, {0})"};
    case min:         return {"min({0}, {1})", "select({1}, {0}, below_{3}({0}, {1}))",
                              "select({1}, {0}, gradual_key({0}, 1) < gradual_key({1}, -1))"};
    case max:         return {"max({0}, {1})", "select({0}, {1}, below_{3}({0}, {1}))",
                              "select({0}, {1}, gradual_key({0}, 1) < gradual_key({1}, -1))"};
    case abs:         return {"abs({0})", "magnitude_64({0})", "abs_f32({0})"};
    case fma:         return {"fma({0}, {1}, {2})", {}, "gradual_add_f32(gradual_multiply_f32({0}, {1}), {2})"};
    case sqrt:        return {"sqrt({0})", {}, "gradual_sqrt_f32({0})"};
    case rsqrt:       return {"inverseSqrt({0})", {}, "gradual_rsqrt_f32({0})"};
    case round:       return {"round({0})"};
    case floor:       return {"floor({0})"};
    case trunc:       return {"trunc({0})"};
    case opaque:      return {"bitcast<f32>(bitcast<u32>({0}) ^ u.zero)"};
    case fmod:        return {"exact_fmod({0}, {1})"};
    case power:       return {"wrapping_power_32({0}, {1})", "wrapping_power_64({0}, {1})"};
    case multiply_high: return {"multiply_high({0}, {1})"};
  }
  // clang-format on
  return {};
}

}  // namespace

void check_supported(DType dtype) {
  if (dtype == DType::float64) unsupported("float64 is unsupported on WebGPU, which has no such type; use the CPU");
}

std::string_view wgsl_type(DType lane) {
  check_supported(lane);
  return size_of(lane) == 8 ? "vec2<u32>" : is_float(lane) ? "f32" : is_signed_integer(lane) ? "i32" : "u32";
}

Recorder::Recorder(Subnormals subnormals) : subnormals_(subnormals) { current = this; }
Recorder::~Recorder() { current = nullptr; }

int Recorder::named(std::string text) {
  current->texts_.push_back(std::move(text));
  return static_cast<int>(current->texts_.size()) - 1;
}

int Recorder::declare(std::string_view keyword, std::string_view expression) {
  const int symbol = named(fmt::format("v{}", variables_++));
  body_ += fmt::format("{:{}}{} {} = {};\n", "", 2 * depth_, keyword, texts_[symbol], expression);
  return symbol;
}

int Recorder::literal(Number number, DType lane) {
  const std::uint64_t bits = to_bits(number, lane);
  if (size_of(lane) == 8) return named(fmt::format("vec2({:#x}u, {:#x}u)", bits & 0xFFFFFFFF, bits >> 32));
  if (lane == DType::uint32) return named(fmt::format("{:#x}u", bits));
  if (lane == DType::int32) return named(fmt::format("i32({})", static_cast<std::int32_t>(bits)));
  const auto real = static_cast<float>(to_double(number));
  // Standard WGSL has no constant that is infinite or NaN, and may flush a subnormal one.
  return named(std::isnormal(real) || bits == 0 ? fmt::format("{:#}f", real)
                                                : fmt::format("bitcast<f32>({:#x}u ^ u.zero)", bits));
}

int Recorder::apply(Operation operation, DType lane, int a, int b, int c) {
  if (operation == Operation::abs && !is_float(lane) && !is_signed_integer(lane)) return a;
  if (operation == Operation::negate && lane == DType::uint32) {
    return apply(Operation::subtract, lane, literal(0.0, lane), a);
  }
  const Spelling spelling = spelling_of(operation);
  std::string_view format = size_of(lane) == 8 ? spelling.wide : "";
  if (is_float(lane) && current->subnormals_ == Subnormals::keep) format = spelling.gradual;
  const auto text = [](int symbol) { return symbol < 0 ? std::string_view() : current->texts_[symbol]; };
  return current->declare("let", fmt::format(fmt::runtime(format.empty() ? spelling.plain : format), text(a), text(b),
                                             text(c), is_signed_integer(lane) ? "i64" : "u64"));
}

int Recorder::reinterpret(int a, DType from, DType to) {
  if (wgsl_type(from) == wgsl_type(to)) return a;
  return current->declare("let", fmt::format("bitcast<{}>({})", wgsl_type(to), current->texts_[a]));
}

int Recorder::convert(int a, DType to) {
  return current->declare("let", fmt::format("{}({})", wgsl_type(to), current->texts_[a]));
}

void Recorder::begin_patch(int rare, std::span<int> symbols) {
  current->body_ += fmt::format("{:{}}unusual |= {};\n", "", 2 * current->depth_, current->texts_[rare]);
  begin_branch(named("careful & " + current->texts_[rare]), symbols);
}

void Recorder::begin_branch(int wanted, std::span<int> symbols) {
  for (int& symbol : symbols) symbol = current->declare("var", std::string(current->texts_[symbol]));
  current->body_ += fmt::format("{:{}}if ({}) {{\n", "", 2 * current->depth_++, current->texts_[wanted]);
}

void Recorder::end_patch(std::span<const int> variables, std::span<const int> values) {
  Recorder& self = *current;
  for (std::size_t k = 0; k < variables.size(); ++k) {
    self.body_ +=
        fmt::format("{:{}}{} = {};\n", "", 2 * self.depth_, self.texts_[variables[k]], self.texts_[values[k]]);
  }
  self.body_ += fmt::format("{:{}}}}\n", "", 2 * --self.depth_);
}

}  // namespace opkiln::webgpu
