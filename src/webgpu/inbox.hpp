// Small host inputs on their way to the GPU.
#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace opkiln::webgpu {

// The host's image of one buffer. Bytes that queued commands may read are never changed, so a run's inputs can join it
// without a submit, and a whole batch's go up in one write.
class Inbox {
 public:
  static constexpr std::size_t capacity = std::size_t{1} << 20;
  static constexpr std::size_t largest_input = std::size_t{64} << 10;

  // What an input of this size takes of the capacity.
  static std::size_t room_for(std::size_t bytes);
  std::size_t room() const { return capacity - image_.size(); }

  // Returns the offset of the bytes. Equal ones are stored once, which lets repeated runs reuse their bind groups.
  std::size_t add(std::span<const std::byte> bytes);

  struct News {
    std::size_t offset;
    std::span<const std::byte> bytes;
  };
  // What has been added since the last call.
  News take_news();

  // Only once every command that reads the buffer has been submitted.
  void clear();

 private:
  std::vector<std::byte> image_;  // Never moves, as the keys below point into it.
  std::unordered_map<std::string_view, std::size_t> offsets_;
  std::size_t sent_ = 0;
};

}  // namespace opkiln::webgpu
