// The devices and kernel variants that tests run on.
#pragma once

#include <gtest/gtest.h>

#include "opkiln/opkiln.hpp"

namespace opkiln::testing {

struct Configuration {
  std::string name;
  DeviceOptions options;

  // Opened once for the whole run.
  const Device& device() const;
  bool has(DType dtype) const { return dtype != DType::float64 || options.kind != DeviceKind::webgpu; }
};

// Each SIMD target that this machine runs, and WebGPU with its adapter's limits and with the baseline.
std::vector<Configuration> targets();
// Those, and each kernel variant forced, and WebGPU with bindings so small that most tensors are split.
std::vector<Configuration> variants();

// The targets, and each variant of products, windows and attention, and WebGPU with small bindings.
std::vector<Configuration> product_variants();

const Device& reference();
const Device& gpu();

// A suite that is instantiated for targets() or variants().
class OnEach : public ::testing::TestWithParam<Configuration> {
 public:
  static std::string name(const ::testing::TestParamInfo<Configuration>& info) { return info.param.name; }
  static const Device& device() { return GetParam().device(); }
};

inline std::ostream& operator<<(std::ostream& out, const Configuration& configuration) {
  return out << configuration.name;
}

}  // namespace opkiln::testing
