#include "webgpu/gpu.hpp"

#include <cstring>

#include "core/error.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::size_t max_bind_groups = 4096;
constexpr std::size_t max_idle_pipelines = 1024;

// Each submit has a fixed cost. So the first batch after a wait is small, to get the GPU going, and
// each later one is twice as large, up to 32 times these.
constexpr std::size_t first_batch_dispatches = 16;
constexpr std::size_t first_batch_bytes = std::size_t{256} << 20;
constexpr std::size_t largest_batch_factor = 32;

}  // namespace

Gpu::Gpu(Handle<WGPUDevice> device) : device_(std::move(device)), queue_(wgpuDeviceGetQueue(device_.get())) {
  wgpuDeviceGetLimits(device_.get(), &limits_);
}

Gpu::~Gpu() { end_pass(); }

std::unique_lock<std::recursive_mutex> Gpu::lock() {
  if (!is_in_this_process()) fail(Error::Kind::device, "a WebGPU device cannot be used after fork()");
  return std::unique_lock(mutex_);
}

void Gpu::push_error_scopes() {
  wgpuDevicePushErrorScope(device(), WGPUErrorFilter_Validation);
  wgpuDevicePushErrorScope(device(), WGPUErrorFilter_OutOfMemory);
}

void Gpu::pop_error_scopes(std::string_view action) {
  std::string problem;
  const auto receive = [](WGPUPopErrorScopeStatus, WGPUErrorType type, WGPUStringView message, void* text, void*) {
    auto& first = *static_cast<std::string*>(text);
    if (type == WGPUErrorType_NoError || !first.empty()) return;
    first = type == WGPUErrorType_OutOfMemory ? "the GPU is out of memory" : text_of(message);
  };
  // wgpu-native calls back before it returns.
  for (int scope = 0; scope < 2; ++scope) {
    wgpuDevicePopErrorScope(device(), {nullptr, WGPUCallbackMode_AllowSpontaneous, receive, &problem, nullptr});
  }
  if (!problem.empty()) fail(Error::Kind::device, "WebGPU could not {}: {}", action, problem);
}

Handle<WGPUBuffer> Gpu::create_buffer(std::uint64_t bytes, WGPUBufferUsage usage, std::span<const std::byte> contents) {
  const WGPUBufferDescriptor descriptor{.usage = usage, .size = bytes, .mappedAtCreation = !contents.empty()};
  Handle<WGPUBuffer> buffer;
  checked(fmt::format("allocate {} bytes", bytes),
          [&] { buffer.reset(wgpuDeviceCreateBuffer(device(), &descriptor)); });
  if (!contents.empty()) {
    std::memcpy(wgpuBufferGetMappedRange(buffer.get(), 0, bytes), contents.data(), contents.size());
    wgpuBufferUnmap(buffer.get());
  }
  return buffer;
}

std::shared_ptr<const Pipeline> Gpu::pipeline_for(const Dispatch& dispatch) {
  if (const auto found = pipelines_.find(dispatch.shader); found != pipelines_.end()) return found->second;
  if (pipelines_.size() >= max_idle_pipelines) forget_unused_pipelines();

  // An automatic layout would drop the bindings that a shader does not use.
  std::vector<WGPUBindGroupLayoutEntry> entries(dispatch.windows.size() + 1);
  for (std::uint32_t i = 0; i < entries.size(); ++i) {
    entries[i].binding = i;
    entries[i].visibility = WGPUShaderStage_Compute;
    entries[i].buffer.type = i == 0                             ? WGPUBufferBindingType_Uniform
                             : dispatch.windows[i - 1].writable ? WGPUBufferBindingType_Storage
                                                                : WGPUBufferBindingType_ReadOnlyStorage;
  }
  auto compiled = std::make_shared<Pipeline>();
  checked("compile " + dispatch.variant, [&] {
    const WGPUBindGroupLayoutDescriptor group{.entryCount = entries.size(), .entries = entries.data()};
    WGPUBindGroupLayout group_layout = wgpuDeviceCreateBindGroupLayout(device(), &group);
    compiled->layout.reset(group_layout);
    const WGPUPipelineLayoutDescriptor groups{.bindGroupLayoutCount = 1, .bindGroupLayouts = &group_layout};
    const Handle<WGPUPipelineLayout> layout(wgpuDeviceCreatePipelineLayout(device(), &groups));
    const WGPUShaderSourceWGSL source{{.sType = WGPUSType_ShaderSourceWGSL},
                                      {dispatch.shader.data(), dispatch.shader.size()}};
    const WGPUShaderModuleDescriptor text{.nextInChain = &source.chain};
    const Handle<WGPUShaderModule> module(wgpuDeviceCreateShaderModule(device(), &text));
    const WGPUComputePipelineDescriptor pipeline{.layout = layout.get(),
                                                 .compute = {.module = module.get(), .entryPoint = {"main", 4}}};
    compiled->pipeline.reset(wgpuDeviceCreateComputePipeline(device(), &pipeline));
  });
  return pipelines_[dispatch.shader] = std::move(compiled);
}

void Gpu::forget_unused_pipelines() {
  forget_bind_groups();
  std::erase_if(pipelines_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

Handle<WGPUBindGroup> Gpu::create_bind_group(const Pipeline& pipeline, std::span<const BufferRange> ranges) {
  std::vector<WGPUBindGroupEntry> entries;
  entries.reserve(ranges.size());
  for (const auto& [buffer, offset, size] : ranges) {
    entries.push_back(
        {.binding = static_cast<std::uint32_t>(entries.size()), .buffer = buffer, .offset = offset, .size = size});
  }
  const WGPUBindGroupDescriptor descriptor{
      .layout = pipeline.layout.get(), .entryCount = entries.size(), .entries = entries.data()};
  Handle<WGPUBindGroup> group;
  checked("bind the tensors", [&] { group.reset(wgpuDeviceCreateBindGroup(device(), &descriptor)); });
  return group;
}

WGPUBindGroup Gpu::cached_bind_group(const Pipeline& pipeline, std::span<const BufferRange> ranges) {
  sought_.pipeline = &pipeline;
  sought_.ranges.assign(ranges.begin(), ranges.end());
  Handle<WGPUBindGroup>& group = bind_groups_[sought_];
  if (!group) group = create_bind_group(pipeline, ranges);
  return group.get();
}

WGPUCommandEncoder Gpu::encoder() {
  if (!encoder_) encoder_.reset(wgpuDeviceCreateCommandEncoder(device(), nullptr));
  return encoder_.get();
}

WGPUComputePassEncoder Gpu::pass() {
  if (!pass_) pass_.reset(wgpuCommandEncoderBeginComputePass(encoder(), nullptr));
  return pass_.get();
}

void Gpu::end_pass() {
  if (pass_) wgpuComputePassEncoderEnd(pass_.get());
  pass_.reset();
}

void Gpu::copy(BufferRange from, WGPUBuffer to, std::uint64_t offset) {
  end_pass();
  batch_factor_ = 1;  // A transfer usually ends in a wait.
  wgpuCommandEncoderCopyBufferToBuffer(encoder(), from.buffer, from.offset, to, offset, from.size);
}

void Gpu::write(WGPUBuffer to, std::uint64_t offset, std::span<const std::byte> bytes) {
  // The batch's commands may still have to read the old contents.
  if (encoder_) submit();
  write_before_batch(to, offset, bytes);
}

void Gpu::write_before_batch(WGPUBuffer to, std::uint64_t offset, std::span<const std::byte> bytes) {
  checked("upload", [&] { wgpuQueueWriteBuffer(queue_.get(), to, offset, bytes.data(), bytes.size()); });
  written_ = true;
}

void Gpu::open_inbox(std::size_t room) {
  if (!inbox_buffer_) inbox_buffer_ = create_buffer(Inbox::capacity, WGPUBufferUsage_Storage | WGPUBufferUsage_CopyDst);
  if (room > inbox_.room()) submit();
  if (!has_batch()) inbox_.clear();
}

BufferRange Gpu::post(std::span<const std::byte> bytes) {
  return {inbox_buffer_.get(), inbox_.add(bytes), Inbox::room_for(bytes.size())};
}

WGPUSubmissionIndex Gpu::submit() {
  if (!encoder_ && !written_) return last_submission_;
  if (const Inbox::News news = inbox_.take_news(); !news.bytes.empty())
    write_before_batch(inbox_buffer_.get(), news.offset, news.bytes);
  batch_dispatches_ = batch_bytes_ = 0;
  if (bind_groups_.size() > max_bind_groups) forget_bind_groups();
  written_ = false;
  Handle<WGPUCommandBuffer> commands;
  // Submitting commands that failed validation aborts the process.
  checked("encode its commands", [&] {
    end_pass();
    commands.reset(wgpuCommandEncoderFinish(encoder(), nullptr));
    encoder_.reset();
  });
  // A caller that never waits must not pile up commands without bound.
  WGPUSubmissionIndex& oldest = in_flight_[submissions_++ % in_flight_.size()];
  if (oldest != 0) wait(&oldest);
  WGPUCommandBuffer list = commands.get();
  return oldest = last_submission_ = wgpuQueueSubmitForIndex(queue_.get(), 1, &list);
}

void Gpu::submit_if_due(std::size_t dispatches, std::size_t bytes) {
  batch_dispatches_ += dispatches;
  batch_bytes_ += bytes;
  if (batch_dispatches_ < batch_factor_ * first_batch_dispatches && batch_bytes_ < batch_factor_ * first_batch_bytes)
    return;
  batch_factor_ = std::min(2 * batch_factor_, largest_batch_factor);
  submit();
}

// Only a callback tells that work is done: without waiting, wgpu-native's result says so even when it is not.
void Gpu::poll() { wgpuDevicePoll(device(), 0, nullptr); }

void Gpu::wait(const WGPUSubmissionIndex* submission) {
  if (submission == nullptr || *submission == last_submission_) {
    in_flight_.fill(0);
    batch_factor_ = 1;
  }
  wgpuDevicePoll(device(), 1, submission);
}

}  // namespace opkiln::webgpu
