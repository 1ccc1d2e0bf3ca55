#include "bench/flops.hpp"
#include "bench/measure.hpp"
#include "check/json_output.hpp"
#include "commands.hpp"
#include "core/error.hpp"

namespace opkiln::cli {
namespace {

using check::Json;

// Random elements for the inputs that the work gives none for: positive floats suit every operator's domain.
std::vector<Tensor> inputs_of(const Job& job) {
  std::vector<Tensor> inputs = job.values;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (job.types[i] && !inputs[i])
      inputs[i] = bench::random_tensor(*job.types[i], is_float(job.types[i]->dtype) ? 0.1 : 1, 4, i);
    if (job.constants.contains(i)) inputs[i] = inputs[i].as_constant();
  }
  return inputs;
}

std::string duration(double seconds) {
  return seconds < 1e-3 ? fmt::format("{:.3g} µs", seconds * 1e6) : fmt::format("{:.3g} ms", seconds * 1e3);
}

Json measure(const Device& device, const Work& work, const bench::Method& method) {
  const Job job = work.load();
  const std::vector<Tensor> inputs = inputs_of(job);
  const Plan plan = device.prepare_for(job.op, inputs);
  const bench::Traffic traffic = bench::traffic_of(plan);
  const double seconds = bench::seconds_per_run(device, plan, inputs, method);
  Json result = {{"name", work.name},
                 {"op", job.op.name},
                 {"device", name_of(device.info().kind)},
                 {"seconds", seconds},
                 {"bytes", traffic.bytes()},
                 {"bytes_per_second", static_cast<double>(traffic.bytes()) / seconds}};
  if (const double flops = bench::flops_of(job.op, plan); flops > 0) result["flops_per_second"] = flops / seconds;
  if (device.info().kind == DeviceKind::reference) return result;
  result["limit"] = traffic.probe() == Probe::copy ? "copy" : "read";
  result["limit_bytes_per_second"] = bench::limit_rate(device, traffic, method);
  return result;
}

void print(const Json& result) {
  const double rate = result["bytes_per_second"];
  fmt::print("{}: {}, {:.1f} GB/s", check::printable(result["name"].get<std::string>()), duration(result["seconds"]),
             rate / 1e9);
  if (result.contains("limit")) {
    const double limit = result["limit_bytes_per_second"];
    fmt::print(", {:.0f}% of the {} rate of {:.1f} GB/s", 100 * rate / limit, result["limit"].get<std::string>(),
               limit / 1e9);
  }
  if (result.contains("flops_per_second"))
    fmt::print(", {:.1f} GFLOP/s", result["flops_per_second"].get<double>() / 1e9);
  fmt::print("\n");
}

}  // namespace

ExitCode bench_command(const CommonOptions& common, const BenchOptions& options) {
  const std::vector<Work> items = read_work(options.work);
  const Device device = open_device(common);
  if (!common.json) fmt::print("{} ({}, {})\n", name_of(device.info().kind), device.info().name, device.info().details);
  const bench::Method method{.resident = !options.from_host, .cold = options.cold, .seconds = options.seconds};
  Json list = Json::array();
  const ExitCode code = for_each_work(items, [&](const Work& work) {
    list.push_back(measure(device, work, method));
    if (!common.json) print(list.back());
  });
  if (common.json) fmt::print("{}", check::text_of(list));
  return code;
}

}  // namespace opkiln::cli
