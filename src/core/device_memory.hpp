#pragma once

#include <cstddef>

namespace opkiln {

// The memory behind a tensor on a GPU. Its back end knows the rest.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  // Waits for the work that writes the memory, and copies its first bytes to the host.
  virtual void download(void* host, std::size_t bytes) const = 0;
};

}  // namespace opkiln
