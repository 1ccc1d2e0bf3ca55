#include "webgpu/memory.hpp"

#include "core/error.hpp"
#include "graph/indexing.hpp"

namespace opkiln::webgpu {

GpuMemory::GpuMemory(std::shared_ptr<Heap> heap, Handle<WGPUBuffer> buffer, std::uint64_t offset, std::size_t capacity,
                     Origin origin)
    : heap_(std::move(heap)), buffer_(std::move(buffer)), offset_(offset), capacity_(capacity), origin_(origin) {
  const auto lock = heap_->gpu.lock();
  if (origin != Origin::application) heap_->live_bytes_ += capacity;
}

GpuMemory::~GpuMemory() {
  if (!heap_->gpu.is_in_this_process()) {
    std::ignore = buffer_.release();
    return;
  }
  if (origin_ == Origin::application) return;
  const auto lock = heap_->gpu.lock();
  heap_->live_bytes_ -= capacity_;
  if (origin_ == Origin::own) {
    heap_->gpu.forget_bind_groups();
  } else if (held_) {
    heap_->collect_held();
    heap_->held_.emplace_back(capacity_, std::move(buffer_));
  } else {
    heap_->give_back(capacity_, std::move(buffer_));
  }
}

void GpuMemory::hold_until_submit() { held_ = capacity_ <= (std::size_t{256} << 10); }

void GpuMemory::download(void* host, std::size_t bytes) const {
  const auto lock = heap_->gpu.lock();
  require(origin_ != Origin::application || (wgpuBufferGetUsage(buffer_.get()) & WGPUBufferUsage_CopySrc) != 0,
          "the buffer cannot be read back, since it lacks the CopySrc usage");
  heap_->transfers.download(buffer_.get(), offset_, static_cast<std::byte*>(host), bytes);
  heap_->raise_bad_index();
}

void GpuMemory::upload(const void* host, std::size_t bytes) {
  const auto lock = heap_->gpu.lock();
  if (bytes > 0) heap_->transfers.upload(static_cast<const std::byte*>(host), bytes, buffer_.get(), offset_);
}

std::shared_ptr<Heap> Heap::create(Handle<WGPUDevice> device, int threads) {
  // A forked child must not call into the driver, even to release things.
  return {new Heap(std::move(device), threads), [](Heap* heap) {
            if (heap->gpu.is_in_this_process()) delete heap;
          }};
}

void Heap::give_back(std::size_t capacity, Handle<WGPUBuffer> buffer) {
  const std::size_t if_all_kept = free_.bytes() + capacity;
  free_.give(capacity, std::move(buffer));
  if (free_.bytes() != if_all_kept) gpu.forget_bind_groups();
}

void Heap::collect_held() {
  if (std::exchange(held_in_batch_, gpu.submissions()) == gpu.submissions() && gpu.has_batch()) return;
  for (auto& [capacity, buffer] : std::exchange(held_, {})) give_back(capacity, std::move(buffer));
}

std::size_t Heap::capacity_for(std::size_t bytes) const {
  const std::uint64_t limit = gpu.limits().maxBufferSize / binding_alignment * binding_alignment;
  if (bytes > limit)
    unsupported("a tensor of {} bytes is past this device's limit of {} bytes in a buffer", bytes, limit);
  return std::min<std::uint64_t>(size_class(bytes), limit);
}

Handle<WGPUBuffer> Heap::create_buffer(std::size_t capacity, std::span<const std::byte> contents) {
  const WGPUBufferUsage usage =
      WGPUBufferUsage_Storage | WGPUBufferUsage_Uniform | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst;
  try {
    return gpu.create_buffer(capacity, usage, contents);
  } catch (const Error&) {
    release();  // The pool may be what fills the GPU.
    return gpu.create_buffer(capacity, usage, contents);
  }
}

std::shared_ptr<GpuMemory> Heap::allocate(std::size_t bytes) {
  const std::size_t capacity = capacity_for(bytes);
  const auto lock = gpu.lock();
  collect_held();
  std::optional<Handle<WGPUBuffer>> reused = free_.take(capacity);
  return std::make_shared<GpuMemory>(shared_from_this(), reused ? std::move(*reused) : create_buffer(capacity, {}), 0,
                                     capacity, GpuMemory::Origin::pool);
}

std::shared_ptr<GpuMemory> Heap::allocate_own(std::size_t bytes, std::span<const std::byte> contents) {
  const std::size_t capacity = std::min<std::size_t>(capacity_for(bytes), round_up(bytes + 1, binding_alignment));
  const auto lock = gpu.lock();
  return std::make_shared<GpuMemory>(shared_from_this(), create_buffer(capacity, contents), 0, capacity,
                                     GpuMemory::Origin::own);
}

WGPUBuffer Heap::error_words(const std::vector<IndexCheck>& checks) {
  if (!error_words_) error_words_ = create_buffer(binding_alignment, {});
  // A caller that never waits must not pile these up. One that is forgotten is still raised, in plainer words.
  if (pending_checks_.size() > 4096) pending_checks_.clear();
  for (const IndexCheck& check : checks) pending_checks_.try_emplace(check.code, check);
  return error_words_.get();
}

void Heap::raise_bad_index() {
  if (pending_checks_.empty()) return;
  const std::map<std::uint32_t, IndexCheck> checks = std::exchange(pending_checks_, {});
  std::array<std::uint32_t, 4> words{};
  const std::span bytes = std::as_writable_bytes(std::span(words));
  transfers.download(error_words_.get(), 0, bytes.data(), bytes.size());
  if (words[0] == 0) return;
  const auto index = static_cast<std::int64_t>(std::uint64_t{words[2]} << 32 | words[1]);
  const auto found = checks.find(words[3]);
  words = {};
  gpu.write(error_words_.get(), 0, bytes);
  if (found == checks.end()) invalid("the index {} is out of range", index);
  invalid("{}", bad_index_message(found->second.what, index, found->second.size));
}

MemoryUse Heap::use() {
  const auto lock = gpu.lock();
  std::size_t pooled = free_.bytes() + transfers.held_bytes();
  for (const auto& [capacity, buffer] : held_) pooled += capacity;
  return {.live_bytes = live_bytes_, .pooled_bytes = pooled, .pipelines = gpu.pipeline_count()};
}

void Heap::release() {
  const auto lock = gpu.lock();
  gpu.submit();
  gpu.forget_unused_pipelines();
  held_.clear();
  free_.clear();
  transfers.release();
  gpu.wait();
}

}  // namespace opkiln::webgpu
