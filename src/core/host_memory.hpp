// The process's pool of host memory for tensors. On large tensors, faulting in fresh pages costs more than most
// kernels.
#pragma once

#include <cstddef>
#include <memory>

namespace opkiln {

inline constexpr std::size_t host_alignment = 64;
inline constexpr std::size_t host_pool_budget = std::size_t{1} << 30;

// Uninitialised and aligned to host_alignment. Returns to the pool when the last owner lets go.
std::shared_ptr<void> allocate_host(std::size_t bytes);

struct HostMemoryUse {
  std::size_t live_bytes;
  std::size_t pooled_bytes;
};

// Counts only blocks that are large enough to be pooled.
HostMemoryUse host_memory_use();
void release_host_memory();

}  // namespace opkiln
