#include "check/json_output.hpp"
#include "commands.hpp"
#include "core/error.hpp"

namespace opkiln::cli {

ExitCode devices_command(const CommonOptions& common) {
  check::Json list = check::Json::array();
  const auto show = [&](const DeviceInfo& info, const std::string& label) -> check::Json& {
    if (!common.json) {
      fmt::print("{:<10} {}{}: {}\n", label, info.name, info.software ? " (software)" : "", info.details);
    }
    return list.emplace_back(check::Json{
        {"kind", name_of(info.kind)}, {"name", info.name}, {"details", info.details}, {"software", info.software}});
  };
  const auto wanted = [&](DeviceKind kind) { return common.kind.value_or(kind) == kind; };

  if (wanted(DeviceKind::cpu)) {
    show(open_device(common, DeviceKind::cpu).info(), "cpu")["simd"] = simd_targets();
    if (!common.json) fmt::print("{:<10} --simd takes {}\n", "", fmt::join(simd_targets(), ", "));
  }
  if (wanted(DeviceKind::webgpu)) {
    if (common.device.baseline || !common.device.adapter.empty()) {
      show(open_device(common, DeviceKind::webgpu).info(), "webgpu");
    } else {
      const std::vector<DeviceInfo> found = adapters();
      for (std::size_t i = 0; i < found.size(); ++i) show(found[i], fmt::format("webgpu {}", i))["adapter"] = i;
      if (found.empty() && !common.json) fmt::print("{:<10} no adapter was found\n", "webgpu");
    }
  }
  if (wanted(DeviceKind::reference)) show(open_device(common, DeviceKind::reference).info(), "reference");
  if (common.json) fmt::print("{}", check::text_of(list));
  return success;
}

}  // namespace opkiln::cli
