#pragma once

#include "core/thread_pool.hpp"
#include "webgpu/gpu.hpp"

namespace opkiln::webgpu {

// Moves bytes between the host and buffers. Large transfers go in pieces through a ring of mappable buffers, so that
// the host's threads copy one piece while the GPU copies another. Needs the Gpu's lock.
class Transfers {
 public:
  Transfers(Gpu& gpu, int threads) : gpu_(gpu), threads_(threads) {}
  ~Transfers();

  // The buffer must have room for the bytes rounded up to a whole word.
  void upload(const std::byte* host, std::size_t bytes, WGPUBuffer buffer, std::uint64_t offset);
  void download(WGPUBuffer buffer, std::uint64_t offset, std::byte* host, std::size_t bytes);

  std::size_t held_bytes() const;
  void release();

 private:
  struct Stage {
    Handle<WGPUBuffer> buffer;
    std::size_t capacity = 0;
    WGPUSubmissionIndex submission = 0;  // The last that used it.
    WGPUMapAsyncStatus status = WGPUMapAsyncStatus_Unknown;
    bool pending = false;
  };

  void start_mapping(Stage& stage, WGPUMapMode mode, std::size_t bytes);
  void finish_mapping(Stage& stage);
  void copy_on_host(const void* from, void* to, std::size_t bytes);

  Gpu& gpu_;
  ThreadPool threads_;
  std::array<Stage, 3> uploads_;
  std::array<Stage, 3> downloads_;
};

}  // namespace opkiln::webgpu
