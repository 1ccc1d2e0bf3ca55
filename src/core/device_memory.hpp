#pragma once

#include <cstddef>
#include <cstdint>

namespace opkiln {

// The memory behind a tensor on a GPU. Its back end knows the rest.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  // Waits for the work that writes the memory, and copies its first bytes to the host.
  virtual void download(void* host, std::size_t bytes) const = 0;
  // Queues a copy of the host's bytes, which may change as soon as this returns.
  virtual void upload(const void* host, std::size_t bytes) = 0;

  // The buffer that this is a part of, and the byte at which it starts: enough to tell whether two overlap.
  struct Place {
    const void* buffer;
    std::int64_t offset;
  };
  virtual Place place() const = 0;
};

}  // namespace opkiln
