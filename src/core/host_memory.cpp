#include "core/host_memory.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <mutex>
#include <new>

#include "core/fork.hpp"
#include "core/free_list.hpp"

namespace opkiln {
namespace {

// Below this, malloc reuses memory well. Above it, malloc starts to hand pages back to the system.
constexpr std::size_t smallest_pooled = std::size_t{64} << 10;
constexpr std::size_t huge_page = std::size_t{2} << 20;

struct Unmap {
  void* start;
  std::size_t length;
  void operator()(void* /*block*/) const { munmap(start, length); }
};
using Pages = std::unique_ptr<void, Unmap>;

// Successive blocks start at different places in a page. A load waits for an earlier store whose address has the same
// low bits, which an output and an input that are aligned alike cause at every step.
Pages map_pages(std::size_t size, std::size_t serial) {
  const std::size_t stagger = serial % 7 * (4096 + 9 * host_alignment);
  const std::size_t slack = size >= huge_page ? huge_page : 0;
  const std::size_t length = size + stagger + slack;
  void* const start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return {nullptr, Unmap{}};
  void* block = start;
  std::size_t room = length;
  if (slack != 0) std::align(huge_page, size + stagger, block, room);
#ifdef MADV_HUGEPAGE
  if (slack != 0) madvise(block, size, MADV_HUGEPAGE);
#endif
  return {static_cast<std::byte*>(block) + stagger, Unmap{start, length}};
}

struct Pool {
  ForkSafeMutex mutex;
  FreeList<Pages> free{host_pool_budget};
  std::size_t live_bytes = 0;
  std::size_t mappings = 0;

  // Never destroyed, since tensors in static objects may outlive it.
  static Pool& get() {
    static Pool& pool = *new Pool;
    return pool;
  }
};

class PooledBlock {
 public:
  explicit PooledBlock(std::size_t size) : size_(size) {
    Pool& pool = Pool::get();
    const std::lock_guard lock(pool.mutex);
    std::optional<Pages> reused = pool.free.take(size);
    pages_ = reused ? std::move(*reused) : map_pages(size, pool.mappings++);
    if (!pages_) {
      pool.free.clear();
      pages_ = map_pages(size, pool.mappings++);
    }
    if (!pages_) throw std::bad_alloc();
    pool.live_bytes += size;
  }

  ~PooledBlock() {
    Pool& pool = Pool::get();
    const std::lock_guard lock(pool.mutex);
    pool.live_bytes -= size_;
    pool.free.give(size_, std::move(pages_));
  }

  void* data() const { return pages_.get(); }

 private:
  std::size_t size_;
  Pages pages_;
};

}  // namespace

std::shared_ptr<void> allocate_host(std::size_t bytes) {
  if (bytes >= smallest_pooled) {
    const auto block = std::make_shared<PooledBlock>(size_class(bytes));
    return {block, block->data()};
  }
  std::size_t room = bytes + host_alignment;
  const auto block = std::make_shared_for_overwrite<std::uint64_t[]>(room / sizeof(std::uint64_t) + 1);
  void* data = block.get();
  return {block, std::align(host_alignment, bytes, data, room)};
}

HostMemoryUse host_memory_use() {
  Pool& pool = Pool::get();
  const std::lock_guard lock(pool.mutex);
  return {pool.live_bytes, pool.free.bytes()};
}

void release_host_memory() {
  Pool& pool = Pool::get();
  const std::lock_guard lock(pool.mutex);
  pool.free.clear();
}

}  // namespace opkiln
