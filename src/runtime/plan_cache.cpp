#include "runtime/plan_cache.hpp"

namespace opkiln {
namespace {

// Every variable-length item is preceded by its length, so no two calls run together into one key.
struct KeyWriter {
  std::string key;

  template <class T>
    requires std::is_arithmetic_v<T>
  void add(T number) {
    key.append(reinterpret_cast<const char*>(&number), sizeof(number));
  }

  void add(std::string_view text) {
    add(text.size());
    key.append(text);
  }

  template <class T>
  void add(const std::vector<T>& items) {
    add(items.size());
    for (const T& item : items) add(item);
  }

  void add(const TensorType& type) {
    add(static_cast<int>(type.dtype));
    add(type.shape);
    add(type.strides);
  }

  void add(const std::optional<TensorType>& type) { type ? add(*type) : add(0); }

  void add(const Tensor& tensor) {
    if (!tensor) return add(0);
    const Tensor host = tensor.to_host();
    add(host.type());
    add(std::string_view(static_cast<const char*>(host.data()), host.bytes()));
  }
};

}  // namespace

std::string plan_key(const Operator& op, const std::vector<std::optional<TensorType>>& inputs) {
  KeyWriter writer;
  writer.key.reserve(256);
  writer.add(op.name);
  writer.add(op.opset);
  writer.add(op.outputs);
  writer.add(inputs);
  writer.add(op.attributes.size());
  for (const auto& [name, attribute] : op.attributes) {
    writer.add(name);
    writer.add(attribute.index());
    std::visit([&](const auto& value) { writer.add(value); }, attribute);
  }
  return std::move(writer.key);
}

void append_to_key(std::string& key, const Tensor& value) {
  KeyWriter writer;
  writer.add(value);
  key += writer.key;
}

std::optional<Plan> PlanCache::find(std::string_view key) {
  const std::lock_guard lock(mutex_);
  const auto found = index_.find(key);
  if (found == index_.end()) return std::nullopt;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->plan;
}

void PlanCache::insert(std::string key, Plan plan, std::size_t bytes) {
  bytes += key.size();
  std::list<Entry> evicted;  // Destroyed after the lock is released, since freeing a plan takes other locks.
  const std::lock_guard lock(mutex_);
  if (bytes > max_bytes || index_.contains(key)) return;
  entries_.push_front({std::move(key), std::move(plan), bytes});
  index_.emplace(entries_.front().key, entries_.begin());
  bytes_ += bytes;
  while (entries_.size() > max_plans || bytes_ > max_bytes) {
    bytes_ -= entries_.back().bytes;
    index_.erase(entries_.back().key);
    evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
  }
}

void PlanCache::clear() {
  std::list<Entry> evicted;
  const std::lock_guard lock(mutex_);
  index_.clear();
  evicted.swap(entries_);
  bytes_ = 0;
}

std::size_t PlanCache::size() {
  const std::lock_guard lock(mutex_);
  return entries_.size();
}

}  // namespace opkiln
