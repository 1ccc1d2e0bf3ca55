#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace opkiln {

// The threads that this process may use: its affinity, within its cgroup's quota.
int available_threads();

// Runs loops on several threads. Workers spin for a moment after each loop and then sleep, and a caller never waits for
// one to wake: it takes over that worker's share. (Highway's pool either spins for ever or waits for every sleeper.)
// A loop runs on the calling thread alone while the pool is busy, and a forked child starts workers of its own.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  // The threads worth using on `count` items, if fewer than `grain` are not worth handing over.
  int threads_for(std::int64_t count, std::int64_t grain) const {
    return count < 2 * grain ? 1 : count >= grain * threads_ ? threads_ : static_cast<int>(count / grain);
  }

  // Calls body(begin, end) on ranges that together cover 0 to count. Thread t starts on the t-th equal share, so that
  // repeated loops find their data in the same cache.
  template <class Body>
  void run(std::int64_t count, std::int64_t grain, const Body& body) {
    const int threads = threads_for(count, grain);
    if (threads == 1) return body(0, count);
    run({count, grain, threads, &body, [](const void* context, std::int64_t begin, std::int64_t end) {
           (*static_cast<const Body*>(context))(begin, end);
         }});
  }

 private:
  struct Loop {
    std::int64_t count;
    std::int64_t grain;
    int threads;
    const void* context;
    void (*body)(const void* context, std::int64_t begin, std::int64_t end);
  };
  class Crew;

  void run(const Loop& loop);

  int threads_;
  // 0 when free, and otherwise one more than the fork generation of the process that is using the pool.
  std::atomic<std::uint64_t> user_ = 0;
  std::unique_ptr<Crew> crew_;  // Started on first use.
};

}  // namespace opkiln
