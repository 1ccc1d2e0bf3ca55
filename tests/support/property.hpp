// A suite of seeded properties that compares a device with the reference.
#pragma once

#include <rapidcheck.h>

#include "core/shape.hpp"
#include "support/devices.hpp"
#include "support/graphs.hpp"
#include "support/tensors.hpp"

namespace opkiln::testing {

class Property : public OnEach {
 protected:
  // Runs a property from a fixed seed. A failure is shrunk to a small case.
  template <class Testable>
  static void holds(int cpu_cases, int gpu_cases, Testable testable) {
    rc::detail::TestParams parameters;
    parameters.seed = 20270102;
    parameters.maxSuccess = GetParam().options.kind == DeviceKind::cpu ? cpu_cases : gpu_cases;
    const auto result = rc::detail::checkTestable(testable, rc::detail::TestMetadata(), parameters);
    std::ostringstream report;
    rc::detail::printResultMessage(result, report);
    EXPECT_TRUE(result.template is<rc::detail::SuccessResult>()) << report.str();
  }

  static std::int64_t any(std::int64_t low, std::int64_t high) {
    return *rc::gen::resize(100, rc::gen::inRange(low, high + 1));
  }

  static DType any_of(std::vector<DType> dtypes) {
    std::erase_if(dtypes, [](DType dtype) { return !GetParam().has(dtype); });
    return dtypes[any(0, std::ssize(dtypes) - 1)];
  }
  static DType any_float() {
    return any_of({DType::float32, DType::float32, DType::float16, DType::bfloat16, DType::float64});
  }

  // Mostly short axes, with some that span vectors, blocks and threads, and now and then an empty one.
  static Shape any_shape(int lowest_rank, int highest_rank) {
    Shape shape(any(lowest_rank, highest_rank), 1);
    std::int64_t room = 120000;
    const std::int64_t first = any(0, 7);
    for (std::size_t i = 0; i < shape.size(); ++i) {
      const std::int64_t limit = std::array<std::int64_t, 6>{2, 4, 9, 70, 1100, 40000}[any(0, 5)];
      std::int64_t size = any(1, std::min(limit, room));
      if (any(0, 3) == 0 && size >= 16) size = size / 16 * 16;
      room /= size;
      shape[(first + i) % shape.size()] = any(0, 59) == 59 ? 0 : size;
    }
    return shape;
  }

  // Runs on inputs and outputs that are misaligned and guarded.
  static void agrees(const Operator& op, const std::vector<Tensor>& inputs, double ulps, double absolute = 0) {
    if (!inputs.empty()) RC_LOG() << to_string(inputs[0].type());
    const std::vector<Tensor> expected = reference().run(op, inputs);
    std::vector<Guarded> guarded;
    const auto displaced = [&](std::vector<Tensor> tensors) {
      for (Tensor& tensor : tensors) tensor = guarded.emplace_back(tensor, static_cast<int>(any(0, 17))).tensor;
      return tensors;
    };
    Random random(1);
    std::vector<Tensor> outputs = expected;
    for (Tensor& output : outputs) output = random_bits(output.dtype(), output.shape(), random);
    outputs = displaced(outputs);
    device().prepare_for(op, inputs).run(displaced(inputs), outputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) close(outputs[i], expected[i], ulps, absolute);
    if (GetParam().options.kind == DeviceKind::cpu) {
      std::vector<Tensor> at_edges = inputs;
      for (Tensor& input : at_edges) input = fenced(input, any(0, 2) != 0);
      close(device().run(op, at_edges)[0], outputs[0], 0);
    }
    RC_ASSERT(std::ranges::all_of(guarded, &Guarded::guards_intact));
  }

  static void close(const Tensor& got, const Tensor& expected, double ulps, double absolute = 0) {
    // The short floats round once, from a float32 that may be on the other side of a tie.
    const auto result = is_close(got, expected, size_of(got.dtype()) == 2 ? std::min(ulps, 1.0) : ulps, absolute);
    if (!result) RC_FAIL(result.message());
  }

  static double epsilon_of(DType dtype) { return dtype == DType::float64 ? 0x1p-53 : 0x1p-24; }
};

}  // namespace opkiln::testing
