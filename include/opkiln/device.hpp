#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "opkiln/operator.hpp"
#include "opkiln/plan.hpp"
#include "opkiln/tensor.hpp"

namespace opkiln {

enum class DeviceKind { cpu, webgpu, reference };

std::string_view name_of(DeviceKind kind);
// Throws Error, listing the kinds, for any other name.
DeviceKind device_kind_named(std::string_view name);

struct DeviceOptions {
  DeviceKind kind = DeviceKind::cpu;

  // CPU threads, the caller's included. 0 follows the process's affinity and its cgroup's quota.
  int threads = 0;
  // One of simd_targets(). Empty is the best.
  std::string simd = {};

  // An index into adapters(), or part of an adapter's name in any case. Empty is $OPKILN_ADAPTER, or else the first.
  std::string adapter = {};
  // Keeps to what every WebGPU device has: the default limits and no optional feature.
  bool baseline = false;

  // For tests: a kernel variant to use wherever it can serve, and a smaller limit on the bytes in a GPU binding.
  std::string variant = {};
  std::size_t binding_limit = 0;
};

struct DeviceInfo {
  DeviceKind kind = DeviceKind::cpu;
  std::string name;       // The SIMD target or the adapter.
  std::string details;    // Threads; or the graphics API, the driver and the limits.
  bool software = false;  // A WebGPU adapter that runs on the CPU.
};

// The SIMD targets that this build has and this CPU runs, best first.
std::vector<std::string> simd_targets();

// The WebGPU adapters: discrete GPUs first, then integrated, then software. Empty if there is none.
std::vector<DeviceInfo> adapters();

struct MemoryUse {
  std::size_t live_bytes = 0;    // In tensors and plans.
  std::size_t pooled_bytes = 0;  // Free, and kept for reuse.
  std::size_t plans = 0;
  std::size_t pipelines = 0;
};

// The simplest kernels that move memory: what Device::prepare_probe offers to measure a device's limits with.
enum class Probe { copy, read };

// A shared handle to somewhere that operators run. Any number of threads may use it at once.
class Device {
 public:
  struct State;
  explicit Device(std::shared_ptr<State> state) : state_(std::move(state)) {}

  // The process's default CPU device.
  Device();
  // Opens a new device. Throws Error of Kind::device if WebGPU has no such adapter.
  explicit Device(const DeviceOptions& options);

  const DeviceInfo& info() const;

  // Runs one operator through a cached plan. See Plan::run for where the outputs are.
  std::vector<Tensor> run(const Operator& op, const std::vector<Tensor>& inputs) const;

  // Checks and compiles an operator for inputs of these types. std::nullopt leaves an optional input out. An input that
  // decides the outputs' shapes, as Reshape's second does, must also be in `values`; each run then checks it.
  Plan prepare(const Operator& op, const std::vector<std::optional<TensorType>>& inputs,
               std::span<const Tensor> values = {}) const;
  // The same for these very inputs, or others of their types.
  Plan prepare_for(const Operator& op, std::span<const Tensor> inputs) const;

  // A plan that copies or reads one uint8 input of `bytes`, a multiple of 64 KiB, as fast as the device can.
  Plan prepare_probe(Probe probe, std::size_t bytes) const;

  // An uninitialised tensor in this device's memory, which for the CPU is host memory.
  Tensor empty(DType dtype, Shape shape) const;
  // The tensor in this device's memory: itself if it is there already, and otherwise a copy.
  Tensor upload(const Tensor& tensor) const;

  // Waits until all queued work is done, and throws if any of it failed.
  void synchronize() const;

  MemoryUse memory_use() const;
  // Empties the plan cache and gives pooled memory back to the system.
  void release_memory() const;

  State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

}  // namespace opkiln
