#include "webgpu/transfer.hpp"

#include <bit>
#include <chrono>
#include <cstring>

#include "core/error.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::size_t piece_bytes = std::size_t{8} << 20;
// Below this, the queue's own staging is quicker than a submit for the copy.
constexpr std::size_t smallest_staged = std::size_t{512} << 10;

std::size_t whole_words(std::size_t bytes) { return round_up(static_cast<std::int64_t>(bytes), 4); }

}  // namespace

Transfers::~Transfers() { release(); }

void Transfers::release() {
  // Pending callbacks point into the stages.
  if (std::ranges::any_of(uploads_, &Stage::pending) || std::ranges::any_of(downloads_, &Stage::pending)) gpu_.wait();
  uploads_ = {};
  downloads_ = {};
}

std::size_t Transfers::held_bytes() const {
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < uploads_.size(); ++i) bytes += uploads_[i].capacity + downloads_[i].capacity;
  return bytes;
}

void Transfers::start_mapping(Stage& stage, WGPUMapMode mode, std::size_t bytes) {
  stage.submission = gpu_.submit();
  stage.pending = true;
  const auto receive = [](WGPUMapAsyncStatus status, WGPUStringView, void* pointer, void*) {
    static_cast<Stage*>(pointer)->status = status;
    static_cast<Stage*>(pointer)->pending = false;
  };
  wgpuBufferMapAsync(stage.buffer.get(), mode, 0, bytes,
                     {nullptr, WGPUCallbackMode_AllowSpontaneous, receive, &stage, nullptr});
}

void Transfers::finish_mapping(Stage& stage) {
  // Waking from a blocking wait takes as long as a small run, so this polls for a moment first.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (stage.pending && std::chrono::steady_clock::now() < deadline) gpu_.poll();
  while (stage.pending) gpu_.wait(stage.submission != 0 ? &stage.submission : nullptr);
  if (stage.status == WGPUMapAsyncStatus_Success) return;
  release();
  fail(Error::Kind::device, "WebGPU could not map a buffer; the device may be lost");
}

void Transfers::copy_on_host(const void* from, void* to, std::size_t bytes) {
  constexpr std::int64_t page = 4096;
  const auto size = static_cast<std::int64_t>(bytes);
  threads_.run(ceil_div(size, page), 32, [&](std::int64_t begin, std::int64_t end) {
    std::memcpy(static_cast<char*>(to) + begin * page, static_cast<const char*>(from) + begin * page,
                std::min(end * page, size) - begin * page);
  });
}

void Transfers::upload(const std::byte* host, std::size_t bytes, WGPUBuffer buffer, std::uint64_t offset) {
  if (bytes < smallest_staged) {
    if (bytes % 4 == 0) return gpu_.write(buffer, offset, {host, bytes});
    std::vector<std::byte> padded(host, host + bytes);
    padded.resize(whole_words(bytes));
    return gpu_.write(buffer, offset, padded);
  }
  for (std::size_t done = 0; done < bytes; done += piece_bytes) {
    Stage& stage = uploads_[done / piece_bytes % uploads_.size()];
    if (!stage.buffer) {
      stage = {gpu_.create_buffer(piece_bytes, WGPUBufferUsage_MapWrite | WGPUBufferUsage_CopySrc), piece_bytes};
      start_mapping(stage, WGPUMapMode_Write, piece_bytes);
    }
    finish_mapping(stage);
    const std::size_t count = std::min(piece_bytes, bytes - done);
    copy_on_host(host + done, wgpuBufferGetMappedRange(stage.buffer.get(), 0, whole_words(count)), count);
    wgpuBufferUnmap(stage.buffer.get());
    gpu_.copy({stage.buffer.get(), 0, whole_words(count)}, buffer, offset + done);
    start_mapping(stage, WGPUMapMode_Write, piece_bytes);
  }
}

void Transfers::download(WGPUBuffer buffer, std::uint64_t offset, std::byte* host, std::size_t bytes) {
  const auto stage_of = [&](std::size_t first) -> Stage& {
    return downloads_[first / piece_bytes % downloads_.size()];
  };
  std::size_t requested = 0;
  try {
    for (std::size_t done = 0; done < bytes; done += piece_bytes) {
      for (; requested < std::min(bytes, done + downloads_.size() * piece_bytes); requested += piece_bytes) {
        Stage& stage = stage_of(requested);
        const std::size_t count = whole_words(std::min(piece_bytes, bytes - requested));
        if (stage.capacity < count) {
          const std::size_t capacity = std::bit_ceil(std::max<std::size_t>(count, 4096));
          stage = {gpu_.create_buffer(capacity, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst), capacity};
        }
        gpu_.copy({buffer, offset + requested, count}, stage.buffer.get(), 0);
        start_mapping(stage, WGPUMapMode_Read, count);
      }
      Stage& stage = stage_of(done);
      finish_mapping(stage);
      const std::size_t count = std::min(piece_bytes, bytes - done);
      copy_on_host(wgpuBufferGetConstMappedRange(stage.buffer.get(), 0, whole_words(count)), host + done, count);
      wgpuBufferUnmap(stage.buffer.get());
    }
  } catch (...) {
    release();  // Some stages may be left mapped.
    throw;
  }
}

}  // namespace opkiln::webgpu
