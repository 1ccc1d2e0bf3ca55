#include "check/judge.hpp"

#include <algorithm>
#include <new>

#include "check/compare.hpp"
#include "check/dump.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"
#include "opkiln/io.hpp"

namespace opkiln::check {
namespace {

// The result for this output, on the host, once its type and shape are known to be the declared ones.
Tensor result_for(const Case::Output& output, const std::vector<Tensor>& results) {
  require(output.position < results.size() && results[output.position], "outputs.{}: was not computed", output.name);
  Tensor result = results[output.position].to_host();
  require(result.type() == output.type, "outputs.{}.{}: got {}, expected {}", output.name,
          result.dtype() == output.type.dtype ? "shape" : "dtype", to_string(result.type()), to_string(output.type));
  return result;
}

// `miss` is the status for wrong values. A wrong type or shape always fails.
Verdict judge(const Case& test, Status miss, const std::function<std::vector<Tensor>()>& compute) {
  try {
    const std::vector<Tensor> results = compute();
    std::vector<std::string> mismatches;
    for (const Case::Output& output : test.outputs) {
      if (const auto mismatch = describe_mismatch(result_for(output, results), output.expected, output.tolerance)) {
        mismatches.push_back(fmt::format("outputs.{}: {}", output.name, *mismatch));
      }
    }
    if (mismatches.empty()) return {};
    return {miss, fmt::format("{}{}", miss == Status::failed ? "" : "marked skipGpu: ", fmt::join(mismatches, "; "))};
  } catch (const std::exception& error) {
    return verdict_of(error);
  }
}

}  // namespace

Verdict verdict_of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return {Status::failed, "out of memory"};
  const auto* ours = dynamic_cast<const Error*>(&error);
  const bool is_unsupported = ours != nullptr && ours->kind() == Error::Kind::unsupported;
  return {is_unsupported ? Status::unsupported : Status::failed, error.what()};
}

void complete_expected(Case& test, const Device& reference) {
  if (std::ranges::all_of(test.outputs, [](const Case::Output& output) { return !!output.expected; })) return;
  const std::vector<Tensor> results = reference.run(test.op, test.input_tensors());
  for (Case::Output& output : test.outputs) {
    if (!output.expected) output.expected = result_for(output, results);
  }
}

Verdict judge_device(const Case& test, const Device& device) {
  const bool excused = test.skip_gpu && device.info().kind == DeviceKind::webgpu;
  return judge(test, excused ? Status::unsupported : Status::failed,
               [&] { return device.run(test.op, test.input_tensors()); });
}

Verdict judge_files(const Case& test, const std::filesystem::path& folder) {
  Verdict verdict = judge(test, Status::failed, [&] {
    std::vector<Tensor> results(test.outputs.back().position + 1);
    for (const Case::Output& output : test.outputs) results[output.position] = load_tensor(output_file(folder, output));
    return results;
  });
  // A file of a type that opkiln lacks is not of the expected type.
  if (verdict.status == Status::unsupported) verdict.status = Status::failed;
  return verdict;
}

}  // namespace opkiln::check
