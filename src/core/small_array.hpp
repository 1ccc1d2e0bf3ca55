#pragma once

#include <array>
#include <memory>

namespace opkiln {

// Uninitialised elements that are on the stack if they are few. Keeps malloc off the path of a tiny call.
template <class T, std::size_t Inline = 16>
class SmallArray {
 public:
  explicit SmallArray(std::size_t size) {
    if (size > Inline) data_ = (heap_ = std::make_unique_for_overwrite<T[]>(size)).get();
  }
  SmallArray(const SmallArray&) = delete;

  T* data() { return data_; }
  T& operator[](std::size_t index) { return data_[index]; }

 private:
  std::array<T, Inline> stack_;
  std::unique_ptr<T[]> heap_;
  T* data_ = stack_.data();
};

}  // namespace opkiln
