#include <cstring>

#include "core/error.hpp"
#include "core/small_array.hpp"
#include "runtime/state.hpp"

namespace opkiln {
namespace {

using Span = Plan::State::Span;

Span span_of(const TensorType& type) {
  const std::int64_t count = element_count(type.shape);
  if (count == 0) return {};
  if (type.strides.empty()) return {0, static_cast<std::int64_t>(size_of(type.dtype, count))};
  const Extent extent = extent_of(type.shape, type.strides, 0, count - 1);
  const auto size = static_cast<std::int64_t>(size_of(type.dtype));
  return {extent.low * size, (extent.high + 1) * size};
}

DeviceMemory::Place place_of(const Binding& binding) {
  return binding.memory != nullptr ? binding.memory->place()
                                   : DeviceMemory::Place{nullptr, reinterpret_cast<std::intptr_t>(binding.host)};
}

bool overlap(DeviceMemory::Place a, Span a_span, DeviceMemory::Place b, Span b_span) {
  return a.buffer == b.buffer && std::max(a.offset + a_span.begin, b.offset + b_span.begin) <
                                     std::min(a.offset + a_span.end, b.offset + b_span.end);
}

Binding binding_of(const Tensor& tensor) { return {tensor.data(), tensor.device_memory(), tensor.derived_forms()}; }

// Checks the tensors against the plan's types, skipping the optional inputs that are left out.
void bind_checked(const Backend& backend, std::string_view role, std::span<const Tensor> tensors,
                  const std::vector<TensorType>& types, Binding* bindings) {
  std::size_t count = 0;
  for (const Tensor& tensor : tensors) {
    if (!tensor || count++ >= types.size()) continue;
    if (tensor.type() != types[count - 1]) {
      invalid("{} {} is {}, but the plan was prepared for {}", role, count - 1, to_string(tensor.type()),
              to_string(types[count - 1]));
    }
    require(tensor.on_host() || backend.owns(*tensor.device_memory()),
            "{} {} is on another device: bring it over with to_host() or Device::upload", role, count - 1);
    require(role == "input" || tensor.derived_forms() == nullptr, "output {} is a constant tensor", count - 1);
    bindings[count - 1] = binding_of(tensor);
  }
  require(count == types.size(), "the plan has {} {}s, but {} were given", types.size(), role, count);
}

// Runs with the inputs first copied aside, for outputs that would overwrite them too early.
void run_on_copies(const Plan::State& plan, const Binding* inputs, const Binding* outputs) {
  std::vector<Tensor> copies;
  std::vector<Binding> bindings;
  for (std::size_t i = 0; i < plan.inputs.size(); ++i) {
    const auto [begin, end] = plan.input_spans[i];
    if (inputs[i].memory != nullptr) {
      bindings.push_back(binding_of(copies.emplace_back(allocate_tensor(*plan.backend, plan.inputs[i]))));
      plan.backend->copy(*inputs[i].memory, *bindings.back().memory, end);
    } else {
      const Tensor bytes = Tensor::wrap(static_cast<char*>(inputs[i].host) + begin, {DType::uint8, {end - begin}});
      bindings.push_back({static_cast<char*>(copies.emplace_back(bytes.copy()).data()) - begin, nullptr, nullptr});
    }
  }
  plan.executable->run(bindings.data(), outputs);
}

void check_assumptions(const Plan::State& plan, std::span<const Tensor> inputs) {
  if (plan.assumptions.empty()) return;
  SmallArray<Binding> bindings(plan.inputs.size());
  bind_checked(*plan.backend, "input", inputs, plan.inputs, bindings.data());
  std::vector<Tensor> present;
  if (!std::ranges::all_of(inputs, &Tensor::operator bool)) {
    std::ranges::copy_if(inputs, std::back_inserter(present), &Tensor::operator bool);
    inputs = present;
  }
  for (const Plan::State::Assumption& assumption : plan.assumptions) {
    require(same_elements(assumption.answer(inputs), assumption.value),
            "the plan depends on the values of {}, and was prepared for others", assumption.name);
  }
}

}  // namespace

bool same_elements(const Tensor& a, const Tensor& b) {
  return a.size() == 0 || std::memcmp(a.data(), b.data(), a.bytes()) == 0;
}

Tensor Plan::State::Assumption::answer(std::span<const Tensor> present) const {
  if (!computation) return present[input].to_host();
  const TensorType& type = computation->output_types()[0];
  const Tensor result = Tensor::empty(type.dtype, type.shape);
  computation->state().run_assuming(present, std::span(&result, 1));
  return result;
}

Plan::State::State(std::shared_ptr<Backend> owner, const Graph& graph, std::unique_ptr<Executable> compiled)
    : backend(std::move(owner)), executable(std::move(compiled)), inputs(graph.inputs), outputs(graph.outputs) {
  for (const TensorType& type : inputs) input_spans.push_back(span_of(type));
  for (const TensorType& type : outputs) output_spans.push_back(span_of(type));
  for (const Tensor& constant : graph.constants) constant_bytes += constant.bytes();
  for (int output = 0; output < std::ssize(outputs); ++output) {
    for (int input = 0; input < std::ssize(inputs); ++input) in_place.push_back(can_run_in_place(graph, input, output));
  }
}

void Plan::State::bind(std::span<const Tensor> input_tensors, std::span<const Tensor> output_tensors,
                       Binding* bindings) const {
  bind_checked(*backend, "input", input_tensors, inputs, bindings);
  bind_checked(*backend, "output", output_tensors, outputs, bindings + inputs.size());
}

bool Plan::State::overwrites_input(const Binding* input_bindings, const Binding* output_bindings) const {
  bool safe = true;
  for (std::size_t o = 0; o < outputs.size(); ++o) {
    const DeviceMemory::Place output = place_of(output_bindings[o]);
    for (std::size_t other = 0; other < o; ++other) {
      require(!overlap(output, output_spans[o], place_of(output_bindings[other]), output_spans[other]),
              "outputs {} and {} share memory", other, o);
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const DeviceMemory::Place input = place_of(input_bindings[i]);
      if (!overlap(output, output_spans[o], input, input_spans[i])) continue;
      safe &= input.offset == output.offset && in_place[o * inputs.size() + i];
    }
  }
  return !safe;
}

void Plan::State::run(const Binding* input_bindings, const Binding* output_bindings) const {
  if (overwrites_input(input_bindings, output_bindings)) return run_on_copies(*this, input_bindings, output_bindings);
  executable->run(input_bindings, output_bindings);
}

Tensor allocate_tensor(Backend& backend, TensorType type) {
  if (!backend.has_memory()) return Tensor::empty(type.dtype, std::move(type.shape));
  auto memory = backend.allocate(size_of(type.dtype, element_count(type.shape)));
  return {std::move(type), std::move(memory)};
}

const std::vector<TensorType>& Plan::input_types() const { return state_->inputs; }
const std::vector<TensorType>& Plan::output_types() const { return state_->outputs; }

std::vector<Tensor> Plan::State::run_assuming(std::span<const Tensor> input_tensors) const {
  const bool on_host = std::ranges::all_of(input_tensors, &Tensor::on_host);
  std::vector<Tensor> results;
  results.reserve(outputs.size());
  for (const TensorType& type : outputs) {
    results.push_back(on_host ? Tensor::empty(type.dtype, type.shape) : allocate_tensor(*backend, type));
  }
  run_assuming(input_tensors, results);
  return results;
}

void Plan::State::run_assuming(std::span<const Tensor> input_tensors, std::span<const Tensor> output_tensors) const {
  SmallArray<Binding> bindings(inputs.size() + outputs.size());
  bind(input_tensors, output_tensors, bindings.data());
  run(bindings.data(), bindings.data() + inputs.size());
}

std::vector<Tensor> Plan::run(std::span<const Tensor> inputs) const {
  check_assumptions(*state_, inputs);
  return state_->run_assuming(inputs);
}

void Plan::run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  check_assumptions(*state_, inputs);
  state_->run_assuming(inputs, outputs);
}

Explanation Plan::explain() const {
  return {state_->executable->explain(), state_->executable->scratch_bytes(), state_->constant_bytes};
}

}  // namespace opkiln
