#pragma once

#include <list>
#include <unordered_map>

#include "core/fork.hpp"
#include "opkiln/operator.hpp"
#include "opkiln/plan.hpp"

namespace opkiln {

// Bytes that are equal exactly when two calls can share a plan.
std::string plan_key(const Operator& op, const std::vector<std::optional<TensorType>>& inputs);

void append_to_key(std::string& key, const Tensor& value);

// The most recently used plans, within limits on their number and their bytes. Thread-safe.
class PlanCache {
 public:
  static constexpr std::size_t max_plans = 512;
  static constexpr std::size_t max_bytes = std::size_t{16} << 20;

  std::optional<Plan> find(std::string_view key);
  // `bytes` is what the plan holds beyond the usual.
  void insert(std::string key, Plan plan, std::size_t bytes);
  void clear();
  std::size_t size();

 private:
  struct Entry {
    std::string key;
    Plan plan;
    std::size_t bytes;
  };

  ForkSafeMutex mutex_;
  std::list<Entry> entries_;  // The newest first.
  std::unordered_map<std::string_view, std::list<Entry>::iterator> index_;
  std::size_t bytes_ = 0;
};

}  // namespace opkiln
