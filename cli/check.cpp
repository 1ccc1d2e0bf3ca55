#include "commands.hpp"
#include "core/error.hpp"

namespace opkiln::cli {
namespace {

namespace fs = std::filesystem;

std::vector<Device> devices_to_check(const CommonOptions& common) {
  if (common.kind) return {open_device(common)};
  std::vector<Device> devices = {open_device(common, DeviceKind::cpu)};
  if (!common.device.adapter.empty() || !adapters().empty()) {
    devices.push_back(open_device(common, DeviceKind::webgpu));
  } else {
    fmt::print(stderr, "note: there is no WebGPU adapter, so only the CPU is checked\n");
  }
  return devices;
}

void require_usable_actual(const check::Request& request) {
  std::error_code ignored;
  require(fs::is_directory(request.actual, ignored), "--actual {}: is not a folder", request.actual.string());
  require(!fs::equivalent(request.actual, request.dump, ignored),
          "--dump and --actual name the same folder, so the dump would replace the outputs to be judged");
}

}  // namespace

ExitCode check_command(const CommonOptions& common, const CheckOptions& options) {
  const bool runs_here = options.request.actual.empty();
  if (!runs_here) require_usable_actual(options.request);
  const check::Report report =
      check::run_cases(options.request, runs_here ? devices_to_check(common) : std::vector<Device>(), common.json);
  if (report.has_errors()) return bad_call;
  const bool all_supported = options.allow_unsupported || report.count(check::Status::unsupported) == 0;
  return report.count(check::Status::failed) == 0 && all_supported ? success : failure;
}

}  // namespace opkiln::cli
