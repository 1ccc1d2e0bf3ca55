// The thin layer over a WGPUDevice: buffers, pipelines and batched commands, with errors as exceptions.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <span>
#include <unordered_map>

#include "core/fork.hpp"
#include "webgpu/handle.hpp"
#include "webgpu/inbox.hpp"
#include "webgpu/shaders/dispatch.hpp"

namespace opkiln::webgpu {

struct Pipeline {
  Handle<WGPUBindGroupLayout> layout;
  Handle<WGPUComputePipeline> pipeline;
};

struct BufferRange {
  WGPUBuffer buffer;
  std::uint64_t offset;
  std::uint64_t size;

  auto operator<=>(const BufferRange&) const = default;
};

// Every function but lock() and the const ones needs the lock to be held.
class Gpu {
 public:
  explicit Gpu(Handle<WGPUDevice> device);
  ~Gpu();

  // Throws in a forked child, where the driver's threads are gone.
  std::unique_lock<std::recursive_mutex> lock();
  bool is_in_this_process() const { return generation_ == fork_generation(); }

  WGPUDevice device() const { return device_.get(); }
  const WGPULimits& limits() const { return limits_; }

  // Starts with `contents`, if there are any.
  Handle<WGPUBuffer> create_buffer(std::uint64_t bytes, WGPUBufferUsage usage,
                                   std::span<const std::byte> contents = {});

  // Compiled once for each shader text.
  std::shared_ptr<const Pipeline> pipeline_for(const Dispatch& dispatch);
  std::size_t pipeline_count() const { return pipelines_.size(); }
  void forget_unused_pipelines();

  // Binding i is ranges[i].
  Handle<WGPUBindGroup> create_bind_group(const Pipeline& pipeline, std::span<const BufferRange> ranges);
  // The same, valid until the next submit or forget_bind_groups(). Releasing one of its buffers calls for the latter.
  WGPUBindGroup cached_bind_group(const Pipeline& pipeline, std::span<const BufferRange> ranges);
  void forget_bind_groups() { bind_groups_.clear(); }

  // Commands join a batch, which submit() sends off. A submit costs as much as several dispatches.
  WGPUComputePassEncoder pass();
  void copy(BufferRange from, WGPUBuffer to, std::uint64_t offset);
  // Takes effect after the commands so far.
  void write(WGPUBuffer to, std::uint64_t offset, std::span<const std::byte> bytes);
  // Makes this much room in the inbox, for inputs of the next commands. What post() returned before is then void.
  void open_inbox(std::size_t room);
  // Where those commands will find the bytes.
  BufferRange post(std::span<const std::byte> bytes);
  WGPUSubmissionIndex submit();
  bool has_batch() const { return encoder_ != nullptr; }
  std::size_t submissions() const { return submissions_; }
  // Counts a run's work, and submits once the batch has enough to keep the GPU busy.
  void submit_if_due(std::size_t dispatches, std::size_t bytes);

  // Runs the callbacks of what has finished.
  void poll();
  // Waits for one submission, or for all of them, and runs the callbacks of what has finished.
  void wait(const WGPUSubmissionIndex* submission = nullptr);

  // Runs `calls`, and throws if WebGPU reported an error during them.
  template <class Calls>
  void checked(std::string_view action, const Calls& calls) {
    push_error_scopes();
    calls();
    pop_error_scopes(action);
  }

 private:
  struct BindGroupKey {
    const Pipeline* pipeline;
    std::vector<BufferRange> ranges;

    auto operator<=>(const BindGroupKey&) const = default;
  };

  void push_error_scopes();
  void pop_error_scopes(std::string_view action);
  WGPUCommandEncoder encoder();
  void end_pass();
  void write_before_batch(WGPUBuffer to, std::uint64_t offset, std::span<const std::byte> bytes);

  const std::uint64_t generation_ = fork_generation();
  std::recursive_mutex mutex_;
  Handle<WGPUDevice> device_;
  Handle<WGPUQueue> queue_;
  WGPULimits limits_{};
  std::unordered_map<std::string, std::shared_ptr<const Pipeline>> pipelines_;
  std::map<BindGroupKey, Handle<WGPUBindGroup>> bind_groups_;
  BindGroupKey sought_{};  // Kept, so that a look-up allocates nothing.
  Inbox inbox_;
  Handle<WGPUBuffer> inbox_buffer_;
  Handle<WGPUCommandEncoder> encoder_;
  Handle<WGPUComputePassEncoder> pass_;
  bool written_ = false;  // Whether a write waits for the next submit.
  std::size_t batch_dispatches_ = 0;
  std::size_t batch_bytes_ = 0;
  std::size_t batch_factor_ = 1;
  WGPUSubmissionIndex last_submission_ = 0;
  std::array<WGPUSubmissionIndex, 8> in_flight_{};
  std::size_t submissions_ = 0;
};

}  // namespace opkiln::webgpu
