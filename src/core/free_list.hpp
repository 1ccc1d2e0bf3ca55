#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <deque>
#include <optional>

namespace opkiln {

// The size to allocate for a request, at most an eighth larger, so that nearby sizes can reuse each other's blocks.
inline std::size_t size_class(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 8, 256);
  return (std::max<std::size_t>(bytes, 1) + step - 1) / step * step;
}

// Free blocks of memory kept for reuse, within a budget. The oldest go first; Block's destructor frees it.
// Not thread-safe.
template <class Block>
class FreeList {
 public:
  explicit FreeList(std::size_t budget) : budget_(budget) {}

  // The most recently freed block of this size, which is the likeliest to be in cache.
  std::optional<Block> take(std::size_t size) {
    const auto found = std::find_if(entries_.rbegin(), entries_.rend(), [&](const Entry& e) { return e.size == size; });
    if (found == entries_.rend()) return std::nullopt;
    std::optional<Block> block = std::move(found->block);
    entries_.erase(std::next(found).base());
    bytes_ -= size;
    return block;
  }

  void give(std::size_t size, Block block) {
    if (size > budget_) return;
    entries_.push_back({size, std::move(block)});
    bytes_ += size;
    while (bytes_ > budget_ || entries_.size() > max_blocks) {
      bytes_ -= entries_.front().size;
      entries_.pop_front();
    }
  }

  void clear() {
    entries_.clear();
    bytes_ = 0;
  }

  std::size_t bytes() const { return bytes_; }

 private:
  static constexpr std::size_t max_blocks = 256;

  struct Entry {
    std::size_t size;
    Block block;
  };

  std::size_t budget_;
  std::size_t bytes_ = 0;
  std::deque<Entry> entries_;
};

}  // namespace opkiln
