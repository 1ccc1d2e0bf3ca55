#include "core/fork.hpp"

#include <pthread.h>

#include <vector>

namespace opkiln {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<std::mutex*> held_across_fork;
  std::uint64_t generation = 0;

  Registry() {
    pthread_atfork([] { get().lock_all(); }, [] { get().unlock_all(); },
                   [] {
                     ++get().generation;
                     get().unlock_all();
                   });
  }

  static Registry& get() {
    static Registry& registry = *new Registry;
    return registry;
  }

  void lock_all() {
    mutex.lock();
    for (std::mutex* each : held_across_fork) each->lock();
  }

  void unlock_all() {
    for (std::mutex* each : held_across_fork) each->unlock();
    mutex.unlock();
  }
};

}  // namespace

std::uint64_t fork_generation() { return Registry::get().generation; }

ForkSafeMutex::ForkSafeMutex() {
  const std::lock_guard lock(Registry::get().mutex);
  Registry::get().held_across_fork.push_back(this);
}

ForkSafeMutex::~ForkSafeMutex() {
  const std::lock_guard lock(Registry::get().mutex);
  std::erase(Registry::get().held_across_fork, this);
}

}  // namespace opkiln
