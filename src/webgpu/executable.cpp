#include "webgpu/executable.hpp"

#include <numeric>

#include "core/derived_forms.hpp"
#include "core/error.hpp"
#include "webgpu/shaders/shader.hpp"
#include "webgpu/shaders/symbol.hpp"

namespace opkiln::webgpu {
namespace {

// Fresh scratch lets a run start before the last has ended, which saves up to 3 µs on an H100. Shorter runs lose more
// than that to the host's work on so many buffers.
constexpr std::size_t smallest_overlapped_run = std::size_t{64} << 20;

}  // namespace

GpuExecutable::GpuExecutable(std::shared_ptr<Heap> heap, Graph graph, Target target, Generator generator, bool batches)
    : heap_(std::move(heap)),
      graph_(std::move(graph)),
      target_(std::move(target)),
      generator_(std::move(generator)),
      batches_(batches) {
  for (const auto* types : {&graph_.inputs, &graph_.outputs}) {
    for (const TensorType& type : *types) {
      check_supported(type.dtype);
      if (!type.strides.empty()) unsupported("a WebGPU plan takes dense tensors, not {}", to_string(type));
      check_countable(element_count(type.shape));
      tensor_bytes_.push_back(size_of(type.dtype, element_count(type.shape)));
    }
  }
  for (const Tensor& constant : std::exchange(graph_.constants, {})) {
    constants_.push_back(
        heap_->allocate_own(constant.bytes(), {static_cast<const std::byte*>(constant.data()), constant.bytes()}));
  }
  if (std::ranges::count(graph_.buffers, 0, &Buffer::bytes) > 0) placeholder_ = heap_->allocate_own(buffer_padding);
  tight_ = compile(false);
  is_read_.resize(graph_.inputs.size());
  for (const Dispatch& dispatch : tight_->dispatches) {
    for (const Window& window : dispatch.windows) {
      const Buffer* buffer = window.buffer == error_buffer ? nullptr : &tight_->graph.buffers[window.buffer];
      if (buffer != nullptr && buffer->role == Buffer::Role::input) is_read_[buffer->index] = true;
    }
  }
}

std::unique_ptr<GpuExecutable::Program> GpuExecutable::compile(bool loose) const {
  auto program = std::make_unique<Program>(Program{graph_});
  Target target = target_;
  target.loose = loose;
  program->dispatches = generator_(program->graph, target);
  std::vector<std::uint32_t> words;
  const auto lock = heap_->gpu.lock();
  for (const Dispatch& dispatch : program->dispatches) {
    program->pipelines.push_back(heap_->gpu.pipeline_for(dispatch));
    words.resize(round_up(std::ssize(words), binding_alignment / 4));
    program->uniform_offsets.push_back(4 * words.size());
    words.insert(words.end(), dispatch.uniforms.begin(), dispatch.uniforms.end());
  }
  for (int buffer = 0; buffer < std::ssize(program->graph.buffers); ++buffer) {
    if (program->graph.buffers[buffer].form) program->forms.push_back(buffer);
  }
  if (!words.empty()) program->uniforms = heap_->allocate_own(4 * words.size(), std::as_bytes(std::span(words)));
  return program;
}

GpuExecutable::Program& GpuExecutable::program_for(std::span<const Place> tensors) const {
  bool loose = false;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    loose |= tensors[i].range.size < static_cast<std::size_t>(round_up(tensor_bytes_[i], buffer_padding));
    for (std::size_t other = 0; i >= graph_.inputs.size() && other < i; ++other) {
      loose |= tensors[other].range.buffer == tensors[i].range.buffer;
    }
  }
  if (loose && !loose_) loose_ = compile(true);
  return loose ? *loose_ : *tight_;
}

GpuExecutable::Forms GpuExecutable::forms_for(const Program& program, const Binding* inputs) const {
  Forms forms;
  for (const int id : program.forms) {
    const Buffer& buffer = program.graph.buffers[id];
    DerivedForms* const derived = inputs[buffer.form->input].derived;
    if (derived == nullptr) continue;
    const auto make = [&] { return std::make_shared<Form>(Form{heap_->allocate(buffer.bytes)}); };
    forms[id] =
        static_cast<Form*>(derived->get(fmt::format("{} on {}", buffer.form->key, fmt::ptr(heap_.get())), make).get());
  }
  return forms;
}

std::vector<WGPUBindGroup> GpuExecutable::bind(const Program& program, std::span<const Place> tensors,
                                               const Memories& scratch, const Forms& forms,
                                               std::vector<Handle<WGPUBindGroup>>& fresh) const {
  std::vector<WGPUBindGroup> groups;
  std::vector<BufferRange> ranges;
  ranges.reserve(most_bindings + 1);
  for (const Dispatch& dispatch : program.dispatches) {
    const std::size_t index = groups.size();
    ranges = {{program.uniforms->range().buffer, program.uniform_offsets[index], 4 * dispatch.uniforms.size()}};
    bool cacheable = true;
    for (const Window& window : dispatch.windows) {
      if (window.buffer == error_buffer) {
        ranges.push_back({heap_->error_words(dispatch.checks), 0, static_cast<std::uint64_t>(window.size)});
        continue;
      }
      const Buffer& buffer = program.graph.buffers[window.buffer];
      // An empty tensor is never read, but a binding cannot be empty: a placeholder stands in for it.
      if (buffer.bytes == 0) {
        ranges.push_back({placeholder_->range().buffer, 0, buffer_padding});
        continue;
      }
      const Place place = buffer.role == Buffer::Role::input      ? tensors[buffer.index]
                          : buffer.role == Buffer::Role::output   ? tensors[graph_.inputs.size() + buffer.index]
                          : buffer.role == Buffer::Role::constant ? place_of(*constants_[buffer.index])
                          : forms.contains(window.buffer)         ? place_of(*forms.at(window.buffer)->memory)
                                                                  : place_of(*scratch[buffer.index]);
      ranges.push_back(
          {place.range.buffer, place.range.offset + window.offset, static_cast<std::uint64_t>(window.size)});
      cacheable &= !place.is_applications;
    }
    const Pipeline& pipeline = *program.pipelines[index];
    groups.push_back(cacheable ? heap_->gpu.cached_bind_group(pipeline, ranges)
                               : fresh.emplace_back(heap_->gpu.create_bind_group(pipeline, ranges)).get());
  }
  return groups;
}

void GpuExecutable::encode(WGPUComputePassEncoder pass, const Program& program,
                           const std::vector<WGPUBindGroup>& groups, const Forms& forms) {
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const Dispatch& dispatch = program.dispatches[i];
    const auto is_kept = [&](int buffer) { return forms.contains(buffer) && forms.at(buffer)->is_written; };
    const auto needs_writing = [&](const Window& window) { return window.writable && !is_kept(window.buffer); };
    if (!forms.empty() && std::ranges::none_of(dispatch.windows, needs_writing)) continue;
    std::int64_t across = dispatch.groups[0];
    std::int64_t down = dispatch.groups[1];
    if (dispatch.last_part && is_kept(dispatch.last_part->buffer)) {
      down = ceil_div(dispatch.last_part->first_group, across);
      across = std::min(dispatch.last_part->first_group, across);
    }
    wgpuComputePassEncoderSetPipeline(pass, program.pipelines[i]->pipeline.get());
    wgpuComputePassEncoderSetBindGroup(pass, 0, groups[i], 0, nullptr);
    wgpuComputePassEncoderDispatchWorkgroups(pass, across, down, 1);
  }
  for (const auto& [buffer, form] : forms) form->is_written = true;
}

GpuExecutable::Place GpuExecutable::place_of(const DeviceMemory& memory) {
  const auto& own = static_cast<const GpuMemory&>(memory);
  return {own.range(), own.origin() == GpuMemory::Origin::application};
}

std::vector<GpuExecutable::Place> GpuExecutable::place_tensors(const Binding* inputs, const Binding* outputs,
                                                               Memories& staged) const {
  const std::size_t input_count = graph_.inputs.size();
  std::vector<Place> places(tensor_bytes_.size());
  std::size_t posted = 0;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const Binding& binding = i < input_count ? inputs[i] : outputs[i - input_count];
    const std::size_t bytes = tensor_bytes_[i];
    const bool goes_up = i < input_count && is_read_[i] && bytes > 0;
    if (binding.memory != nullptr) {
      places[i] = place_of(*binding.memory);
    } else if (goes_up && bytes <= Inbox::largest_input && posted + Inbox::room_for(bytes) <= Inbox::capacity) {
      posted += Inbox::room_for(bytes);
    } else {
      staged.resize(places.size());
      staged[i] = heap_->allocate(bytes);
      if (goes_up) staged[i]->upload(binding.host, bytes);
      places[i] = place_of(*staged[i]);
    }
  }
  if (posted > 0) heap_->gpu.open_inbox(posted);
  for (std::size_t i = 0; i < input_count; ++i) {
    if (places[i].range.buffer != nullptr) continue;
    places[i].range = heap_->gpu.post({static_cast<const std::byte*>(inputs[i].host), tensor_bytes_[i]});
  }
  return places;
}

void GpuExecutable::run(const Binding* inputs, const Binding* outputs) const {
  Gpu& gpu = heap_->gpu;
  const auto lock = gpu.lock();
  const std::size_t input_count = graph_.inputs.size();
  Memories staged;
  const std::vector<Place> tensors = place_tensors(inputs, outputs, staged);
  const Program& program = program_for(tensors);
  Memories scratch;
  for (const std::size_t bytes : program.graph.scratch) scratch.push_back(heap_->allocate(bytes));
  std::vector<Handle<WGPUBindGroup>> fresh;
  const Forms forms = forms_for(program, inputs);
  const std::vector<WGPUBindGroup> groups = bind(program, tensors, scratch, forms, fresh);
  encode(gpu.pass(), program, groups, forms);

  for (std::size_t i = input_count; i < staged.size(); ++i) {
    if (staged[i]) staged[i]->download(outputs[i - input_count].host, tensor_bytes_[i]);
  }
  const std::size_t bytes = std::reduce(tensor_bytes_.begin(), tensor_bytes_.end());
  if (bytes >= smallest_overlapped_run) {
    for (std::shared_ptr<GpuMemory>& memory : scratch) memory->hold_until_submit();
  }
  if (batches_) {
    gpu.submit_if_due(groups.size(), bytes);
  } else {
    gpu.submit();
  }
}

void GpuExecutable::record(WGPUCommandEncoder encoder, const Binding* inputs, const Binding* outputs) const {
  const auto lock = heap_->gpu.lock();
  heap_->gpu.submit();  // Earlier runs come first.
  Memories staged;
  const std::vector<Place> tensors = place_tensors(inputs, outputs, staged);
  Program& program = program_for(tensors);
  // The pool could hand its memory to a tensor before the application submits.
  for (std::size_t slot = program.recording_scratch.size(); slot < program.graph.scratch.size(); ++slot) {
    program.recording_scratch.push_back(heap_->allocate_own(program.graph.scratch[slot]));
  }
  std::vector<Handle<WGPUBindGroup>> fresh;
  // Nor is any form kept, since the application may never submit.
  const std::vector<WGPUBindGroup> groups = bind(program, tensors, program.recording_scratch, {}, fresh);
  const Handle<WGPUComputePassEncoder> pass(wgpuCommandEncoderBeginComputePass(encoder, nullptr));
  encode(pass.get(), program, groups, {});
  wgpuComputePassEncoderEnd(pass.get());
}

std::vector<Explanation::Kernel> GpuExecutable::explain() const {
  std::vector<Explanation::Kernel> kernels;
  kernels.reserve(tight_->dispatches.size());
  for (const Dispatch& dispatch : tight_->dispatches) {
    kernels.push_back({dispatch.variant, dispatch.work,
                       fmt::format("workgroups: {}", fmt::join(dispatch.groups, " x ")), dispatch.shader});
  }
  return kernels;
}

std::size_t GpuExecutable::scratch_bytes() const {
  return std::reduce(tight_->graph.scratch.begin(), tight_->graph.scratch.end());
}

}  // namespace opkiln::webgpu
