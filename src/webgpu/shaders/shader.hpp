#pragma once

#include <initializer_list>

#include "webgpu/shaders/dispatch.hpp"

namespace opkiln::webgpu {

inline constexpr std::int64_t workgroup_size = 256;
// The storage buffers that a shader may bind on every device.
inline constexpr std::size_t most_bindings = 8;

// An element as it is stored: in the low bits of a u32, whose other bits may hold anything, or in a vec2<u32>.
std::string_view raw_type(DType dtype);

// A storage buffer as one shader sees it. With no name it has no memory, and loading an element gives its index.
struct Storage {
  std::string name;
  DType dtype;
  std::int64_t first;  // The element of the graph's buffer at which the binding starts.
  int chunk;           // Words in an element of the WGSL array: 1, 2 or 4. 0 is one atomic word.
};

// Builds one dispatch: its WGSL, and with it the values of its uniforms and the windows that it binds.
class Shader {
 public:
  // How Indexer divides. Estimating pays where arithmetic, and not memory, sets the pace.
  enum class Division : bool { plain, estimated };

  explicit Shader(const Target& target, Division division = Division::plain);

  const Target& target() const { return target_; }
  Division division() const { return division_; }

  // Each declares a member of the uniform block `u`, once, and returns the expression that reads it. Indices wrap
  // around at 2^32, so negative strides and offsets work too.
  std::string uniform(const std::string& name, std::int64_t value);
  std::string uniform(const std::string& name, Number value, DType lane);

  // Declares that uniform and over_`name`(x), which divides an x of up to `most` by it, and returns the function's
  // name.
  std::string divisor(const std::string& name, std::int64_t value, std::int64_t most);

  // Binds the elements in `extent`, for accesses of `width` elements at a time, or atomic ones if that is 0. Reuses an
  // equal binding.
  Storage bind(std::string name, int buffer, DType dtype, Extent extent, int width, bool writable);

  // Declares what a step of Kind::check needs, and returns the expression for its code.
  std::string add_check(const std::string& what, std::int64_t size);

  // Adds a declaration before the entry point.
  void declare(std::string_view text) { (declarations_ += text) += '\n'; }

  const std::string& declarations() const { return declarations_; }
  bool declares(const std::string& function) const {
    return declarations_.find("fn " + function + "(") != std::string::npos;
  }

  // Completes the shader from a skeleton in which each $name is replaced, to be launched as `groups` workgroups. A
  // workgroup's number is group.y * u.groups_across + group.x, and may be past the last.
  using Replacements = std::initializer_list<std::pair<std::string_view, std::string>>;
  Dispatch finish(std::string variant, std::string_view skeleton, Replacements replacements, std::int64_t groups) &&;

 private:
  const Target& target_;
  Division division_;
  std::vector<std::string> names_;
  std::vector<Storage> storages_;  // One for each window.
  std::string members_;
  std::string bindings_;
  std::string declarations_;
  Dispatch dispatch_;
};

// Replaces each $name. Further lines of a replacement are indented like its first.
std::string fill(std::string_view skeleton, Shader::Replacements replacements);

// A number as WGSL's u32.
std::string literal(std::int64_t number);

// The bytes that a binding of these elements takes.
std::int64_t window_bytes(DType dtype, Extent extent);

}  // namespace opkiln::webgpu
