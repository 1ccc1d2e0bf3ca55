#include "webgpu/shaders/shader.hpp"

#include "core/error.hpp"
#include "webgpu/shaders/library.hpp"
#include "webgpu/shaders/symbol.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::int64_t max_groups_across = 65535;

constexpr std::string_view preamble = R"(struct Uniforms {{
{}}}

@group(0) @binding(0) var<uniform> u: Uniforms;
{}
// A branch for each element is slow even when it is not taken. So hot code runs with `careful` off, which leaves out the
// formulas' rare paths, and runs again with it on if any of them was called for.
var<private> careful = true;
var<private> unusual = false;

)";

std::int64_t window_offset(DType dtype, Extent extent) {
  return extent.low * static_cast<std::int64_t>(size_of(dtype)) / binding_alignment * binding_alignment;
}

}  // namespace

std::string fill(std::string_view skeleton, Shader::Replacements replacements) {
  std::string text;
  for (std::size_t mark = 0; (mark = skeleton.find('$')) != std::string_view::npos;) {
    text += skeleton.substr(0, mark);
    const std::size_t end = skeleton.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", mark + 1);
    const std::string_view name = skeleton.substr(mark + 1, end - mark - 1);
    std::string_view value = std::ranges::find(replacements, name, [](const auto& pair) { return pair.first; })->second;
    if (value.ends_with('\n')) value.remove_suffix(1);
    const std::size_t indent = text.size() - (text.rfind('\n') + 1);
    for (const char character : value) text.append(1, character).append(character == '\n' ? indent : 0, ' ');
    skeleton.remove_prefix(end);
  }
  return text += skeleton;
}

std::string literal(std::int64_t number) { return fmt::format("{}u", number); }

std::string_view raw_type(DType dtype) { return size_of(dtype) == 8 ? wgsl_type(dtype) : "u32"; }

std::int64_t window_bytes(DType dtype, Extent extent) {
  return round_up((extent.high + 1) * static_cast<std::int64_t>(size_of(dtype)), buffer_padding) -
         window_offset(dtype, extent);
}

Shader::Shader(const Target& target, Division division) : target_(target), division_(division) { uniform("zero", 0); }

std::string Shader::uniform(const std::string& name, std::int64_t value) { return uniform(name, value, DType::uint32); }

std::string Shader::uniform(const std::string& name, Number value, DType lane) {
  if (std::ranges::find(names_, name) == names_.end()) {
    names_.push_back(name);
    members_ += fmt::format("  {}: {},\n", name, wgsl_type(lane));
    std::vector<std::uint32_t>& words = dispatch_.uniforms;
    const std::uint64_t bits = to_bits(value, lane);
    if (size_of(lane) == 8) words.resize(round_up(std::ssize(words), 2));
    words.push_back(static_cast<std::uint32_t>(bits));
    if (size_of(lane) == 8) words.push_back(static_cast<std::uint32_t>(bits >> 32));
  }
  return "u." + name;
}

std::string Shader::divisor(const std::string& name, std::int64_t value, std::int64_t most) {
  constexpr std::string_view estimating =
#include "wgsl/quotient.wgsl.inc"
      ;
  constexpr std::string_view dividing = "fn over_$name(x: u32) -> u32 {\n  return x / $divisor;\n}\n";
  const std::string function = "over_" + name;
  if (declares(function)) return function;
  const std::string divisor = uniform(name, value);
  // Low enough to make up for three roundings in any direction.
  const std::string inverse = uniform(name + "_inverse", (1 - 0x1p-21) / static_cast<double>(value), DType::float32);
  declare(
      fill(most <= value << 20 ? estimating : dividing, {{"name", name}, {"divisor", divisor}, {"inverse", inverse}}));
  return function;
}

Storage Shader::bind(std::string name, int buffer, DType dtype, Extent extent, int width, bool writable) {
  const auto size = static_cast<std::int64_t>(size_of(dtype));
  const std::int64_t offset = window_offset(dtype, extent);
  const std::int64_t bytes =
      target_.loose ? round_up((extent.high + 1) * size, 4) - offset : window_bytes(dtype, extent);
  const int chunk = width == 0      ? 0
                    : target_.loose ? 1
                                    : static_cast<int>(std::clamp<std::int64_t>(width * size / 4, 1, 4));
  const Window window{buffer, offset, bytes, writable || target_.loose};
  for (std::size_t i = 0; i < storages_.size(); ++i) {
    if (dispatch_.windows[i] == window && storages_[i].chunk == chunk && !(writable && target_.loose))
      return {storages_[i].name, dtype, offset / size, chunk};
  }
  dispatch_.windows.push_back(window);
  const std::string type = chunk == 0 ? "atomic<u32>" : chunk == 1 ? "u32" : fmt::format("vec{}<u32>", chunk);
  bindings_ += fmt::format("@group(0) @binding({}) var<storage, {}> {}: array<{}>;\n", dispatch_.windows.size(),
                           window.writable ? "read_write" : "read", name, type);
  return storages_.emplace_back(Storage{std::move(name), dtype, offset / size, chunk});
}

std::string Shader::add_check(const std::string& what, std::int64_t size) {
  if (dispatch_.checks.empty()) {
    bind("errors", error_buffer, DType::uint32, {0, 3}, 0, true);
    declare(
#include "wgsl/check_index.wgsl.inc"
    );
  }
  const auto code = static_cast<std::uint32_t>(std::hash<std::string>()(fmt::format("{} {}", what, size))) | 1;
  dispatch_.checks.push_back({code, what, size});
  return uniform(fmt::format("check{}", dispatch_.checks.size()), code);
}

Dispatch Shader::finish(std::string variant, std::string_view skeleton, Replacements replacements,
                        std::int64_t groups) && {
  const std::int64_t across = ceil_div(groups, ceil_div(groups, max_groups_across));
  uniform("groups_across", across);
  uniform("groups", groups);
  dispatch_.uniforms.resize(round_up(std::ssize(dispatch_.uniforms), 4));
  dispatch_.groups = {static_cast<std::uint32_t>(across), static_cast<std::uint32_t>(ceil_div(groups, across))};
  dispatch_.variant = std::move(variant);
  const std::string code = declarations_ + fill(skeleton, replacements);
  dispatch_.shader = fmt::format(preamble, members_, bindings_) + library_functions_for(code) + code;
  return std::move(dispatch_);
}

}  // namespace opkiln::webgpu
