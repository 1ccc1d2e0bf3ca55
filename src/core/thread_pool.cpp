#include "core/thread_pool.hpp"

#include <hwy/cache_control.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "core/float_mode.hpp"
#include "core/fork.hpp"
#include "core/shape.hpp"

namespace opkiln {
namespace {

// Long enough to bridge the gap between two calls from Python.
constexpr auto spin_time = std::chrono::microseconds(300);

// Spins until `done()`, or returns false once spin_time has passed.
template <class Done>
bool spin_until(const Done& done) {
  for (const auto deadline = std::chrono::steady_clock::now() + spin_time;
       std::chrono::steady_clock::now() < deadline;) {
    for (int i = 0; i < 64; ++i) {
      if (done()) return true;
      hwy::Pause();
    }
  }
  return false;
}

// The tightest CPU quota of this process's cgroup and those above it, in threads, or else `unlimited`.
std::int64_t cgroup_threads(std::int64_t unlimited) {
  const std::filesystem::path root = "/sys/fs/cgroup";
  std::int64_t threads = unlimited;
  const auto apply = [&](std::istream& quotas, std::istream& periods) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (quotas >> quota && periods >> period && quota > 0 && period > 0)
      threads = std::min(threads, ceil_div(quota, period));
  };
  std::ifstream quota_v1(root / "cpu/cpu.cfs_quota_us");
  std::ifstream period_v1(root / "cpu/cpu.cfs_period_us");
  apply(quota_v1, period_v1);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(3);; group = group.parent_path()) {
      std::ifstream limit(root / group.relative_path() / "cpu.max");
      apply(limit, limit);
      if (!group.has_relative_path()) break;
    }
  }
  return threads;
}

}  // namespace

int available_threads() {
  std::int64_t threads = std::thread::hardware_concurrency();
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) threads = CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::max<std::int64_t>(cgroup_threads(threads), 1));
}

class ThreadPool::Crew {
 public:
  explicit Crew(int threads) : seats_(threads) {
    try {
      for (int seat = 1; seat < threads; ++seat) workers_.emplace_back([this, seat] { serve(seat); });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): others take the shares of missing workers.
    }
  }

  ~Crew() {
    for (Seat& seat : seats_) signal(seat, stopping);
    for (std::thread& worker : workers_) worker.join();
  }

  bool is_in_this_process() const { return generation_ == fork_generation(); }

  void run(const Loop& loop) {
    loop_ = loop;
    const std::int64_t share = ceil_div(loop.count, loop.threads);
    // Pieces are large enough to be worth taking, and small enough to even out a slow thread. An item that is worth a
    // thread by itself is also worth taking.
    piece_ = ceil_div(share, std::clamp<std::int64_t>(loop.grain == 1 ? share : share / (4 * loop.grain), 1, 16));
    for (int i = 0; i < loop.threads; ++i) {
      seats_[i].next.store(i * share, std::memory_order_relaxed);
      seats_[i].end = std::min((i + 1) * share, loop.count);
    }
    for (int i = 1; i < loop.threads; ++i) signal(seats_[i], offered);
    work(0);
    for (int i = 1; i < loop.threads; ++i) {
      std::atomic<int>& state = seats_[i].state;
      if (int expected = offered; state.compare_exchange_strong(expected, idle)) continue;
      const auto finished = [&] { return state.load(std::memory_order_acquire) != working; };
      if (spin_until(finished)) continue;
      while (!finished()) std::this_thread::yield();
    }
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  enum State : int { idle, asleep, offered, working, stopping };

  struct alignas(128) Seat {
    std::atomic<int> state = idle;
    std::atomic<std::int64_t> next = 0;
    std::int64_t end = 0;
  };

  static void signal(Seat& seat, State state) {
    if (seat.state.exchange(state) == asleep) seat.state.notify_one();
  }

  void serve(int index) {
    const StandardFloatMode float_mode;
    std::atomic<int>& state = seats_[index].state;
    while (state.load() != stopping) {
      if (int expected = offered; state.compare_exchange_strong(expected, working)) {
        work(index);
        state.store(idle, std::memory_order_release);
      }
      if (spin_until([&] { return state.load(std::memory_order_relaxed) != idle; })) continue;
      if (int expected = idle; state.compare_exchange_strong(expected, asleep)) state.wait(asleep);
    }
  }

  // Works through this thread's share, and then through what is left of the others'.
  void work(int index) {
    try {
      for (int i = 0; i < loop_.threads; ++i) {
        Seat& seat = seats_[(index + i) % loop_.threads];
        while (seat.next.load(std::memory_order_relaxed) < seat.end) {
          const std::int64_t begin = seat.next.fetch_add(piece_, std::memory_order_relaxed);
          if (begin < seat.end) loop_.body(loop_.context, begin, std::min(begin + piece_, seat.end));
        }
      }
    } catch (...) {
      const std::lock_guard lock(failure_mutex_);
      failure_ = std::current_exception();
    }
  }

  const std::uint64_t generation_ = fork_generation();
  std::vector<Seat> seats_;  // The first is the caller's.
  std::vector<std::thread> workers_;
  Loop loop_ = {};
  std::int64_t piece_ = 0;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
};

ThreadPool::ThreadPool(int threads) : threads_(threads) {}

// A crew inherited through fork() has no threads to join, so it is left as it is.
ThreadPool::~ThreadPool() {
  if (crew_ && !crew_->is_in_this_process()) std::ignore = crew_.release();
}

void ThreadPool::run(const Loop& loop) {
  const std::uint64_t self = fork_generation() + 1;
  if (user_.exchange(self, std::memory_order_acquire) == self) return loop.body(loop.context, 0, loop.count);
  const auto release = [](std::atomic<std::uint64_t>* user) { user->store(0, std::memory_order_release); };
  const std::unique_ptr<std::atomic<std::uint64_t>, decltype(release)> in_use(&user_);
  if (crew_ && !crew_->is_in_this_process()) std::ignore = crew_.release();
  if (!crew_) crew_ = std::make_unique<Crew>(threads_);
  crew_->run(loop);
}

}  // namespace opkiln
