#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/fork.hpp"

namespace opkiln {

// What back ends have made of a constant tensor, such as weights packed for a kernel. Each form is made once, is
// shared by every plan that asks for it, and lives as long as the tensor. Thread-safe.
class DerivedForms {
 public:
  // The key has to tell apart all that the form depends on. make() returns a shared pointer to it.
  template <class Make>
  std::shared_ptr<void> get(const std::string& key, const Make& make) {
    {
      const std::lock_guard lock(mutex());
      if (const auto found = forms_.find(key); found != forms_.end()) return found->second;
    }
    // Two threads may both make it, but neither waits.
    std::shared_ptr<void> made = make();
    const std::lock_guard lock(mutex());
    return forms_.try_emplace(key, std::move(made)).first->second;
  }

 private:
  static ForkSafeMutex& mutex() {
    static auto& shared = *new ForkSafeMutex;
    return shared;
  }

  std::map<std::string, std::shared_ptr<void>> forms_;
};

}  // namespace opkiln
