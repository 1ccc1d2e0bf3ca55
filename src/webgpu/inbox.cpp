#include "webgpu/inbox.hpp"

#include <utility>

#include "webgpu/shaders/dispatch.hpp"

namespace opkiln::webgpu {
namespace {

std::string_view key_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

std::size_t Inbox::room_for(std::size_t bytes) { return round_up(static_cast<std::int64_t>(bytes), binding_alignment); }

std::size_t Inbox::add(std::span<const std::byte> bytes) {
  if (const auto found = offsets_.find(key_of(bytes)); found != offsets_.end()) return found->second;
  const std::size_t offset = image_.size();
  image_.reserve(capacity);
  image_.insert(image_.end(), bytes.begin(), bytes.end());
  image_.resize(offset + room_for(bytes.size()));
  return offsets_[key_of(std::span(image_).subspan(offset, bytes.size()))] = offset;
}

Inbox::News Inbox::take_news() {
  const std::size_t first = std::exchange(sent_, image_.size());
  return {first, std::span(image_).subspan(first)};
}

void Inbox::clear() {
  image_.clear();
  offsets_.clear();
  sent_ = 0;
}

}  // namespace opkiln::webgpu
