// Surviving fork(), after which only the calling thread exists.
#pragma once

#include <cstdint>
#include <mutex>

namespace opkiln {

// Differs between a process and its forked child.
std::uint64_t fork_generation();

// A mutex that fork() waits for, so that a child never inherits it locked. Hold one at a time.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();
};

}  // namespace opkiln
