#include <algorithm>

#include "check/json_output.hpp"
#include "commands.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"

namespace opkiln::cli {
namespace {

using check::Json;

Json json_of(const std::vector<TensorType>& types) {
  Json list = Json::array();
  for (const TensorType& type : types) list.push_back(check::json_of(type));
  return list;
}

Json json_of(const Work& work, const Operator& op, const DeviceInfo& device, const Plan& plan, bool wgsl) {
  const Explanation explanation = plan.explain();
  Json kernels = Json::array();
  for (const Explanation::Kernel& kernel : explanation.kernels) {
    kernels.push_back({{"variant", kernel.variant}, {"work", kernel.work}, {"launch", kernel.launch}});
    if (wgsl) kernels.back()["wgsl"] = kernel.shader;
  }
  return {{"name", work.name},
          {"op", op.name},
          {"device", name_of(device.kind)},
          {"inputs", json_of(plan.input_types())},
          {"outputs", json_of(plan.output_types())},
          {"kernels", kernels},
          {"scratch_bytes", explanation.scratch_bytes},
          {"constant_bytes", explanation.constant_bytes}};
}

std::string text_of(const std::vector<TensorType>& types) {
  std::vector<std::string> texts(types.size());
  std::ranges::transform(types, texts.begin(), [](const TensorType& type) { return to_string(type); });
  return fmt::to_string(fmt::join(texts, ", "));
}

void print(const Work& work, const Operator& op, const DeviceInfo& device, const Plan& plan, bool wgsl) {
  const Explanation explanation = plan.explain();
  fmt::print("{}{}({}) -> {} on {} ({})\n", work.name == op.name ? "" : check::printable(work.name) + ": ", op.name,
             text_of(plan.input_types()), text_of(plan.output_types()), name_of(device.kind), device.name);
  if (explanation.kernels.empty()) fmt::print("  no kernel runs\n");
  for (std::size_t i = 0; i < explanation.kernels.size(); ++i) {
    const Explanation::Kernel& kernel = explanation.kernels[i];
    fmt::print("  kernel {}: {}\n    work:   {}\n    launch: {}\n", i + 1, kernel.variant, kernel.work, kernel.launch);
    if (wgsl && !kernel.shader.empty()) fmt::print("\n{}\n", kernel.shader);
  }
  fmt::print("  memory: {} bytes of scratch, {} bytes of constants\n", explanation.scratch_bytes,
             explanation.constant_bytes);
}

}  // namespace

ExitCode explain_command(const CommonOptions& common, const ExplainOptions& options) {
  require(!options.wgsl || common.kind.value_or(DeviceKind::webgpu) == DeviceKind::webgpu,
          "--wgsl shows WebGPU's shaders, so it cannot go with another --device");
  const std::vector<Work> items = read_work(options.work);
  const Device device = options.wgsl ? open_device(common, DeviceKind::webgpu) : open_device(common);
  Json list = Json::array();
  const ExitCode code = for_each_work(items, [&](const Work& work) {
    const Job job = work.load();
    const Plan plan = device.prepare(job.op, job.types, job.values);
    if (common.json) {
      list.push_back(json_of(work, job.op, device.info(), plan, options.wgsl));
    } else {
      print(work, job.op, device.info(), plan, options.wgsl);
    }
  });
  if (common.json) fmt::print("{}", check::text_of(list));
  return code;
}

}  // namespace opkiln::cli
