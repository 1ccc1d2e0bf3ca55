#include "bench/measure.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <functional>
#include <random>

#include "core/number.hpp"
#include "core/shape.hpp"
#include "runtime/state.hpp"

namespace opkiln::bench {
namespace {

// Several times the last cache of any CPU or GPU.
constexpr std::int64_t cold_bytes = std::int64_t{768} << 20;
constexpr std::int64_t most_copies = 256;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

std::size_t bytes_of(const std::vector<TensorType>& types) {
  std::size_t bytes = 0;
  for (const TensorType& type : types) bytes += size_of(type.dtype, element_count(type.shape));
  return bytes;
}

bool is_assumed(const Plan& plan, std::size_t input) {
  return std::ranges::count(plan.state().assumptions, input, &Plan::State::Assumption::input) > 0;
}

// Takes a number of runs, and returns the seconds from starting the first until the last has finished.
using Timer = std::function<double(std::int64_t)>;

double median_time(const Timer& time_of, std::int64_t runs, int samples) {
  std::vector<double> times(samples);
  for (double& time : times) time = time_of(runs);
  std::ranges::sort(times);
  return times[samples / 2];
}

double time_synchronous(const Timer& time_of, double seconds) {
  constexpr int samples = 11;
  std::int64_t runs = 1;
  while (time_of(runs) < seconds / samples / 1.5) runs *= 2;
  return median_time(time_of, runs, samples) / static_cast<double>(runs);
}

// What each further run adds to a queue: a few long batches, less the time to start and wait for a single run.
double time_queued(const Timer& time_of, double seconds) {
  constexpr int samples = 3;
  const double single = median_time(time_of, 1, samples);
  for (std::int64_t runs = 1;; runs *= 2) {
    if (time_of(1 + runs) - single < seconds / 6) continue;
    const double added = median_time(time_of, 1 + runs, samples) - single;
    // Otherwise it was only a hiccup that made the batch look long enough.
    if (added > seconds / 12) return added / static_cast<double>(runs);
  }
}

struct Tensors {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

}  // namespace

double seconds_per_run(const Device& device, const Plan& plan, const std::vector<Tensor>& inputs,
                       const Method& method) {
  const Device home = method.resident ? device : Device();
  const bool on_gpu = home.info().kind == DeviceKind::webgpu;
  const auto bytes = static_cast<std::int64_t>(std::max<std::size_t>(traffic_of(plan).bytes(), 1));
  std::vector<Tensors> copies(method.cold ? std::min(ceil_div(cold_bytes, bytes), most_copies) : 1);
  for (Tensors& copy : copies) {
    for (const Tensor& input : inputs) {
      // A value that the plan depends on is checked in each run, so it stays on the host.
      if (is_assumed(plan, std::ranges::count_if(copy.inputs, &Tensor::operator bool))) {
        copy.inputs.push_back(input);
        continue;
      }
      // Weights stay on the device however the rest travels.
      const Tensor own = on_gpu || &copy == copies.data() ? input : input.copy();
      copy.inputs.push_back(input.derived_forms() != nullptr ? device.upload(own.as_constant()) : home.upload(own));
    }
    for (const TensorType& type : plan.output_types()) copy.outputs.push_back(home.empty(type.dtype, type.shape));
  }

  std::size_t turn = 0;
  const auto time_of = [&](std::int64_t runs) {
    const double start = now();
    for (std::int64_t run = 0; run < runs; ++run) {
      plan.run(copies[turn].inputs, copies[turn].outputs);
      if (++turn == copies.size()) turn = 0;
    }
    device.synchronize();
    return now() - start;
  };
  time_of(std::ssize(copies));
  return (on_gpu ? time_queued : time_synchronous)(time_of, method.seconds);
}

Traffic traffic_of(const Plan& plan) { return {bytes_of(plan.input_types()), bytes_of(plan.output_types())}; }

double limit_rate(const Device& device, Traffic traffic, const Method& method) {
  const Probe probe = traffic.probe();
  const auto wanted = static_cast<std::int64_t>(probe == Probe::copy ? traffic.bytes() / 2 : traffic.bytes());
  const std::int64_t bytes = round_up(std::max<std::int64_t>(wanted, 1), 65536);
  const Plan plan = device.prepare_probe(probe, bytes);
  const double seconds = seconds_per_run(device, plan, {random_tensor({DType::uint8, {bytes}}, 0, 256)}, method);
  return static_cast<double>(traffic_of(plan).bytes()) / seconds;
}

Tensor random_tensor(const TensorType& type, double low, double high, std::uint64_t seed) {
  Tensor tensor = Tensor::empty(type.dtype, type.shape);
  // A prime period, too long for any branch predictor and quick to make.
  const std::int64_t period = std::min<std::int64_t>(tensor.size(), 262139);
  std::mt19937_64 random(seed);
  std::uniform_real_distribution distribution(low, high);
  for (std::int64_t i = 0; i < period; ++i) store_element(type.dtype, tensor.data(), i, distribution(random));
  const std::size_t step = period * size_of(type.dtype);
  for (std::size_t done = step; done < tensor.bytes(); done += step) {
    std::memcpy(static_cast<char*>(tensor.data()) + done, tensor.data(), std::min(step, tensor.bytes() - done));
  }
  return tensor;
}

}  // namespace opkiln::bench
