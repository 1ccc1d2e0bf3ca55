// Tensor memory on a GPU, and the pool that it comes from.
#pragma once

#include "core/device_memory.hpp"
#include "core/free_list.hpp"
#include "opkiln/device.hpp"
#include "webgpu/transfer.hpp"

namespace opkiln::webgpu {

class Heap;

class GpuMemory : public DeviceMemory {
 public:
  enum class Origin {
    pool,
    own,          // Never reused, so commands that an application submits later can still refer to it.
    application,  // Its padding may not be written.
  };

  GpuMemory(std::shared_ptr<Heap> heap, Handle<WGPUBuffer> buffer, std::uint64_t offset, std::size_t capacity,
            Origin origin);
  ~GpuMemory() override;

  void download(void* host, std::size_t bytes) const override;
  void upload(const void* host, std::size_t bytes) override;
  Place place() const override { return {buffer_.get(), static_cast<std::int64_t>(offset_)}; }

  Heap& heap() const { return *heap_; }
  BufferRange range() const { return {buffer_.get(), offset_, capacity_}; }
  Origin origin() const { return origin_; }

  // Keeps a small buffer from being reused within the current batch of commands, where WebGPU would make the next user
  // wait for this one to finish.
  void hold_until_submit();

 private:
  std::shared_ptr<Heap> heap_;
  Handle<WGPUBuffer> buffer_;
  std::uint64_t offset_;
  std::size_t capacity_;
  Origin origin_;
  bool held_ = false;
};

// A device and all its memory. Lives until the last tensor on it is gone. Thread-safe.
class Heap : public std::enable_shared_from_this<Heap> {
 public:
  // Free memory that the pool keeps.
  static constexpr std::size_t budget = std::size_t{1} << 30;

  static std::shared_ptr<Heap> create(Handle<WGPUDevice> device, int threads);

  std::shared_ptr<GpuMemory> allocate(std::size_t bytes);
  // Outside the pool. Starts with `contents`, if there are any.
  std::shared_ptr<GpuMemory> allocate_own(std::size_t bytes, std::span<const std::byte> contents = {});

  // Where shaders report a bad index, for runs that make these checks. Needs the Gpu's lock, as the next does.
  WGPUBuffer error_words(const std::vector<IndexCheck>& checks);
  // Waits for those runs, if there are any, and throws if one met a bad index.
  void raise_bad_index();

  MemoryUse use();
  void release();

  Gpu gpu;
  Transfers transfers;

 private:
  friend class GpuMemory;
  Heap(Handle<WGPUDevice> device, int threads) : gpu(std::move(device)), transfers(gpu, threads) {}

  void give_back(std::size_t capacity, Handle<WGPUBuffer> buffer);
  // Gives back the held buffers, if their batch has gone out.
  void collect_held();
  std::size_t capacity_for(std::size_t bytes) const;
  Handle<WGPUBuffer> create_buffer(std::size_t capacity, std::span<const std::byte> contents);

  FreeList<Handle<WGPUBuffer>> free_{budget};
  std::vector<std::pair<std::size_t, Handle<WGPUBuffer>>> held_;  // With their capacities.
  Handle<WGPUBuffer> error_words_;
  std::map<std::uint32_t, IndexCheck> pending_checks_;
  std::size_t held_in_batch_ = 0;
  std::size_t live_bytes_ = 0;
};

}  // namespace opkiln::webgpu
