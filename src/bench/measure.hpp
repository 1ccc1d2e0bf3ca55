// Timing plans, and the limits that memory sets on them.
#pragma once

#include "opkiln/opkiln.hpp"

namespace opkiln::bench {

struct Method {
  // Whether the tensors stay in the device's memory, or go from host to host in each run.
  bool resident = true;
  // Whether runs take turns on enough copies of the tensors that none is still in a cache.
  bool cold = false;
  // Roughly how long to measure for.
  double seconds = 0.2;
};

// The median time of one run into prepared outputs. On a GPU, resident runs are queued back to back, and the time
// is what each adds to the queue.
double seconds_per_run(const Device& device, const Plan& plan, const std::vector<Tensor>& inputs, const Method& method);

// The least that a plan has to move through memory: each input read once, and each output written once.
struct Traffic {
  std::size_t read = 0;
  std::size_t written = 0;

  std::size_t bytes() const { return read + written; }
  // The probe that moves bytes in about these proportions.
  Probe probe() const { return written * 4 > read ? Probe::copy : Probe::read; }
};

Traffic traffic_of(const Plan& plan);

// The bytes a second, read and written, of the probe that matches some traffic in kind and in size.
double limit_rate(const Device& device, Traffic traffic, const Method& method);

// Seeded values, uniform from `low` to `high`.
Tensor random_tensor(const TensorType& type, double low, double high, std::uint64_t seed = 0);

}  // namespace opkiln::bench
