#include "webgpu/shaders/tape_function.hpp"

#include <map>

#include "core/error.hpp"
#include "webgpu/shaders/library.hpp"
#include "webgpu/shaders/symbol.hpp"

namespace opkiln::webgpu {
namespace {

// Values of the lane types have their WGSL type. Those of narrower types stay raw.

// A raw narrow element as a value of its lane type.
std::string widen(std::string_view raw, DType from, const Target& target) {
  if (from == DType::float16 && target.exact_float16) return fmt::format("unpack2x16float({}).x", raw);
  if (is_float(from)) return fmt::format("decode_{}_i32(bitcast<i32>({}))", from, raw);
  if (from == DType::boolean) return fmt::format("u32(({} & 0xFFu) != 0u)", raw);
  return fmt::format("extractBits({}, 0u, {}u)", from_raw(raw, lane_of(from)), 8 * size_of(from));
}

std::string between_lanes(std::string_view x, DType from, DType to) {
  const auto tag = [](DType lane) { return function_name("", lane).substr(1); };
  if (from == to) return std::string(x);
  if (is_float(from) || (is_float(to) && size_of(from) == 8)) return fmt::format("{}_to_{}({})", tag(from), tag(to), x);
  if (is_float(to)) return fmt::format("f32({})", x);
  const std::string raw = to_raw(x, from);
  if (size_of(from) == size_of(to)) return from_raw(raw, to);
  if (size_of(from) == 8) return from_raw(raw + ".x", to);
  return is_signed_integer(from) ? fmt::format("vec2({0}, sign_word({0}))", raw) : fmt::format("vec2({}, 0u)", raw);
}

// A value of a lane type as a raw narrow element.
std::string narrow(std::string_view x, DType from, DType to, const Target& target) {
  if (to == DType::float16 && target.exact_float16) return fmt::format("pack2x16float(vec2({}, 0.0))", x);
  if (is_float(to)) return fmt::format("bitcast<u32>(encode_{}_f32({}))", to, x);
  if (to == DType::boolean) {
    if (size_of(from) == 8) return fmt::format("u32(any({} != vec2(0u)))", x);
    return fmt::format(fmt::runtime(is_float(from) ? "u32(({} << 1u) != 0u)" : "u32({} != 0u)"), to_raw(x, from));
  }
  if (!is_float(from)) return between_lanes(x, from, DType::uint32);
  return fmt::format("bitcast<u32>(i32(clamp(without_nan({}), {:.1f}, {:.1f})))", x, to_double(convert(-1e9, to)),
                     to_double(convert(1e9, to)));
}

std::string conversion(std::string_view x, DType from, DType to, const Target& target) {
  if (lane_of(from) != from) return between_lanes(widen(x, from, target), lane_of(from), to);
  return lane_of(to) != to ? narrow(x, from, to, target) : between_lanes(x, from, to);
}

}  // namespace

std::string from_raw(std::string_view raw, DType lane) {
  if (lane_of(lane) != lane || wgsl_type(lane) == raw_type(lane)) return std::string(raw);
  return fmt::format("bitcast<{}>({})", wgsl_type(lane), raw);
}

std::string to_raw(std::string_view value, DType lane) {
  if (lane_of(lane) != lane || wgsl_type(lane) == raw_type(lane)) return std::string(value);
  return fmt::format("bitcast<u32>({})", value);
}

std::string widened(std::string_view raw, DType from, DType lane, const Target& target) {
  return conversion(from_raw(raw, from), from, lane, target);
}

void declare_tape(Shader& shader, const std::string& name, const Tape& tape) {
  std::map<int, std::string> parameters;
  std::string body;
  for (std::size_t i = 0; i < tape.steps.size(); ++i) {
    const Step& step = tape.steps[i];
    std::vector<std::string> arguments;
    arguments.reserve(step.arguments.size());
    for (const int argument : step.arguments) arguments.push_back(fmt::format("t{}", argument));
    std::string value;
    if (step.kind == Step::Kind::load && !arguments.empty()) {
      parameters[step.source] = fmt::format("x{}: u32", step.source);
      const std::string shift = between_lanes(arguments[0], tape.steps[step.arguments[0]].dtype, DType::uint32);
      body += fmt::format("  let raw{} = {}_x{}(x{} + {});\n", i, name, step.source, step.source, shift);
      value = from_raw(fmt::format("raw{}", i), step.dtype);
    } else if (step.kind == Step::Kind::check) {
      const auto size = std::get<std::int64_t>(tape.scalars[step.source]);
      const std::string checked = fmt::format(
          "check_index({}, {}, {})", between_lanes(arguments[0], tape.steps[step.arguments[0]].dtype, DType::int64),
          shader.uniform(fmt::format("{}_scalar{}", name, step.source), size), shader.add_check(step.name, size));
      value = between_lanes(checked, DType::uint32, step.dtype);
    } else if (step.kind == Step::Kind::load) {
      parameters[step.source] = fmt::format("x{}: {}", step.source, raw_type(step.dtype));
      value = from_raw(fmt::format("x{}", step.source), step.dtype);
    } else if (step.kind == Step::Kind::scalar) {
      const DType carrier = size_of(step.dtype) == 8 ? step.dtype : DType::uint32;
      const Number bits = to_bits(tape.scalars[step.source], step.dtype);
      value = from_raw(shader.uniform(fmt::format("{}_scalar{}", name, step.source), bits, carrier), step.dtype);
    } else if (step.kind == Step::Kind::convert) {
      check_supported(step.dtype);
      value = conversion(arguments[0], tape.steps[step.arguments[0]].dtype, step.dtype, shader.target());
      // NVIDIA's compiler would drop a rounding that is widened again.
      if (step.dtype == DType::float16 && i + 1 < tape.steps.size()) value += " ^ u.zero";
    } else {
      value = fmt::format("{}({})", function_name(step.name, step.dtype, step.subnormals), fmt::join(arguments, ", "));
    }
    body += fmt::format("  let t{} = {};\n", i, value);
  }
  std::string list;
  for (const auto& [source, parameter] : parameters) list += (list.empty() ? "" : ", ") + parameter;
  // A plain copy never passes through a float, which might not keep a NaN's bits.
  const Step& last = tape.steps.back();
  std::string result = to_raw(fmt::format("t{}", tape.steps.size() - 1), tape.dtype());
  if (last.kind == Step::Kind::load)
    result = last.arguments.empty() ? "x0" : fmt::format("raw{}", tape.steps.size() - 1);
  shader.declare(
      fmt::format("fn {}({}) -> {} {{\n{}  return {};\n}}\n", name, list, raw_type(tape.dtype()), body, result));
}

}  // namespace opkiln::webgpu
