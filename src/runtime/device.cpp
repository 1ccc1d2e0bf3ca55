#include <array>
#include <utility>

#include "core/error.hpp"
#include "core/host_memory.hpp"
#include "cpu/backend.hpp"
#include "reference/backend.hpp"
#include "runtime/planner.hpp"
#include "webgpu/backend.hpp"

namespace opkiln {
namespace {

constexpr std::array<std::string_view, 3> kind_names = {"cpu", "webgpu", "reference"};

std::shared_ptr<Backend> open_backend(const DeviceOptions& options) {
  if (options.kind == DeviceKind::webgpu) return webgpu::make_backend(options);
  return options.kind == DeviceKind::cpu ? cpu::make_backend(options) : reference::make_backend();
}

}  // namespace

std::string_view name_of(DeviceKind kind) { return kind_names.at(static_cast<std::size_t>(kind)); }

DeviceKind device_kind_named(std::string_view name) {
  const auto* const found = std::ranges::find(kind_names, name);
  require(found != kind_names.end(), "there is no device named {:?}; choose from {}", name,
          fmt::join(kind_names, ", "));
  return static_cast<DeviceKind>(found - kind_names.begin());
}

Device::Device() {
  // Never destroyed: at exit another thread may still be using it.
  static const Device& shared = *new Device(DeviceOptions{});
  state_ = shared.state_;
}

Device::Device(const DeviceOptions& options) : state_(std::make_shared<State>(open_backend(options))) {}

const DeviceInfo& Device::info() const { return state_->backend->info(); }

std::vector<Tensor> Device::run(const Operator& op, const std::vector<Tensor>& inputs) const {
  if (!state_->backend->has_memory() || std::ranges::all_of(inputs, &Tensor::is_dense)) {
    return prepare_for(op, inputs).state().run_assuming(inputs);
  }
  // Only what a strided tensor shows has to cross to the GPU.
  std::vector<Tensor> dense = inputs;
  for (Tensor& input : dense) input = input.is_dense() ? input : input.copy();
  return run(op, dense);
}

Plan Device::prepare(const Operator& op, const std::vector<std::optional<TensorType>>& inputs,
                     std::span<const Tensor> values) const {
  return plan_for(*state_, op, inputs, values);
}

Plan Device::prepare_for(const Operator& op, std::span<const Tensor> inputs) const {
  std::vector<std::optional<TensorType>> types;
  types.reserve(inputs.size());
  for (const Tensor& input : inputs) types.push_back(input ? std::optional(input.type()) : std::nullopt);
  return prepare(op, types, inputs);
}

Plan Device::prepare_probe(Probe probe, std::size_t bytes) const {
  require(bytes > 0 && bytes % 65536 == 0, "a probe takes a multiple of 64 KiB, not {} bytes", bytes);
  const std::size_t output_bytes = probe == Probe::copy ? bytes : 64;
  const Graph graph{.inputs = {normalized({DType::uint8, {static_cast<std::int64_t>(bytes)}})},
                    .outputs = {{DType::uint8, {static_cast<std::int64_t>(output_bytes)}}},
                    .buffers = {{Buffer::Role::input, 0, bytes}, {Buffer::Role::output, 0, output_bytes}}};
  return Plan(std::make_shared<Plan::State>(state_->backend, graph, state_->backend->compile_probe(probe, graph)));
}

Tensor Device::empty(DType dtype, Shape shape) const {
  return allocate_tensor(*state_->backend, {dtype, std::move(shape)});
}

Tensor Device::upload(const Tensor& tensor) const {
  Backend& backend = *state_->backend;
  if (!tensor || (tensor.on_host() ? !backend.has_memory() : backend.owns(*tensor.device_memory()))) return tensor;
  Tensor result = tensor.to_host();
  if (backend.has_memory()) {
    const Tensor host = std::exchange(result, empty(tensor.dtype(), tensor.shape()));
    result.device_memory()->upload(host.data(), host.bytes());
  }
  return tensor.derived_forms() != nullptr ? result.as_constant() : result;
}

void Device::synchronize() const { state_->backend->synchronize(); }

MemoryUse Device::memory_use() const {
  const HostMemoryUse host = host_memory_use();
  MemoryUse use =
      state_->backend->has_memory() ? state_->backend->memory_use() : MemoryUse{host.live_bytes, host.pooled_bytes};
  use.plans = state_->plans.size();
  return use;
}

void Device::release_memory() const {
  state_->plans.clear();
  state_->backend->release_memory();
  release_host_memory();
}

}  // namespace opkiln
