#include "webgpu/shaders/shader.hpp"

namespace opkiln::webgpu {

std::vector<Dispatch> probe_dispatches(bool copies, std::int64_t bytes, const Target& target) {
  constexpr std::string_view skeleton =
#include "wgsl/probe.wgsl.inc"
      ;
  const std::int64_t group_bytes = workgroup_size * (copies ? 16 : 64);
  const std::int64_t most = std::max(target.binding_limit / group_bytes, std::int64_t{1}) * group_bytes;
  std::vector<Dispatch> dispatches;
  for (std::int64_t first = 0; first < bytes; first += most) {
    const Extent extent{first, std::min(first + most, bytes) - 1};
    Shader shader(target);
    shader.bind("input", 0, DType::uint8, extent, 16, false);
    shader.bind("output", 1, DType::uint8, copies ? extent : Extent{0, 15}, 16, true);
    dispatches.push_back(std::move(shader).finish(copies ? "probe.copy" : "probe.read", skeleton,
                                                  {{"copies", copies ? "true" : "false"}},
                                                  (extent.high + 1 - first) / group_bytes));
  }
  return dispatches;
}

}  // namespace opkiln::webgpu
