// A few plans for each operator, in front of the device's own cache, whose keys and lock cost more than a tiny kernel.
// The GIL guards it.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "runtime/state.hpp"

namespace opkiln::python {

// Words that are equal only for calls that can share a plan. Never allocates.
class CallKey {
 public:
  void add(std::int64_t word) {
    if (size_ < words_.size()) words_[size_] = word;
    ++size_;
  }

  // For a call that words cannot describe.
  void give_up() { size_ = words_.size() + 1; }

  bool is_complete() const { return size_ <= words_.size(); }
  std::span<const std::int64_t> words() const { return {words_.data(), size_}; }

 private:
  std::array<std::int64_t, 128> words_;
  std::size_t size_ = 0;
};

class RecentPlans {
 public:
  // Enough for the shapes of a loop's body, and few enough to search in order.
  static constexpr std::size_t plans_per_operator = 8;
  // Plans that hold more are left to the device's cache, which counts their bytes.
  static constexpr std::size_t max_constant_bytes = 4096;

  // The first plan under this key that `suits` accepts. The pointer is good until the next change.
  template <class Predicate>
  const Plan* find(std::size_t operator_index, const CallKey& key, Predicate suits) const {
    if (operator_index >= rows_.size() || !key.is_complete()) return nullptr;
    for (const Entry& entry : rows_[operator_index]) {
      if (std::equal(entry.key.begin(), entry.key.end(), key.words().begin(), key.words().end()) &&
          suits(entry.plan.state())) {
        return &entry.plan;
      }
    }
    return nullptr;
  }

  void insert(std::size_t operator_index, const CallKey& key, const Plan& plan) {
    if (!key.is_complete() || plan.state().constant_bytes > max_constant_bytes) return;
    if (operator_index >= rows_.size()) rows_.resize(operator_index + 1);
    std::vector<Entry>& row = rows_[operator_index];
    if (row.size() == plans_per_operator) row.pop_back();
    row.insert(row.begin(), {{key.words().begin(), key.words().end()}, plan});
  }

  void clear() { rows_.clear(); }

 private:
  struct Entry {
    std::vector<std::int64_t> key;
    Plan plan;
  };

  std::vector<std::vector<Entry>> rows_;  // The newest first.
};

}  // namespace opkiln::python
