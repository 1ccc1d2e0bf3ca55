#include "core/error.hpp"
#include "core/host_memory.hpp"
#include "cpu/indexed.hpp"
#include "cpu/kernel.hpp"

namespace opkiln::cpu {
namespace {

constexpr std::int64_t block = 1024;

class MapKernel : public DivisibleKernel {
 public:
  MapKernel(const Map& map, const Machine& machine)
      : program_(map.elements, machine.kernels, block),
        machine_(machine),
        destination_(map.destination),
        dense_(is_dense(map.elements.shape, map.destination.strides)),
        size_(map.elements.size()),
        element_bytes_(static_cast<std::int64_t>(size_of(map.elements.tape.dtype()))),
        grain_(ceil_div(thread_grain / block, std::max(program_.passes(), 1))) {
    const std::string_view forced = machine.forced_variant;
    const Buffer& output = machine.buffers[destination_.buffer];
    stream_ = output.role != Buffer::Role::local &&
              (forced == "map.streaming" || (forced != "map.cached" && output.bytes >= streaming_bytes));
  }

  void run(Addresses addresses) const override {
    const std::int64_t shift = shift_of(addresses);
    machine_.threads.run(ceil_div(size_ + shift, block), grain_, [&](std::int64_t first_block, std::int64_t end_block) {
      run_part(addresses, std::max<std::int64_t>(first_block * block - shift, 0),
               std::min(end_block * block - shift, size_));
    });
  }

  void run_part(Addresses addresses, std::int64_t position, std::int64_t end) const final {
    Program::Cursor cursor(program_, addresses, thread_workspace(program_.workspace_bytes()));
    const std::int64_t shift = shift_of(addresses);
    while (position < end && !dense_)
      position += write_strided(cursor, addresses, position, std::min(end - position, program_.block()));
    while (position < end) {
      const std::int64_t past_line = (position + shift) & (line_ - 1);
      const bool whole = program_.is_single_pass() && (past_line == 0 || !stream_);
      const std::int64_t count = program_.next_count(
          position, whole ? end - position : std::min(end - position, (stream_ ? block : program_.block()) - past_line),
          stream_);
      cursor.write(position, count, addresses[destination_.buffer] + (destination_.offset + position) * element_bytes_,
                   stream_);
      position += count;
    }
    if (stream_) machine_.kernels.finish_streaming();
  }

  Explanation::Kernel explain() const override {
    const int threads = machine_.threads.threads_for(ceil_div(size_, block), grain_);
    return {.variant = stream_ ? "map.streaming" : "map.cached",
            .launch = fmt::format("threads: {}, passes over each block: {}", threads, std::max(program_.passes(), 1))};
  }

 private:
  // The elements by which the output starts past a cache line. Blocks are shifted to begin on one.
  std::int64_t shift_of(Addresses addresses) const {
    const std::uintptr_t element = reinterpret_cast<std::uintptr_t>(addresses[destination_.buffer]) >>
                                   std::countr_zero(static_cast<std::uint64_t>(element_bytes_));
    return (static_cast<std::int64_t>(element) + destination_.offset) & (line_ - 1);
  }

  // Writes some of the next `limit` positions, and returns how many.
  std::int64_t write_strided(Program::Cursor& cursor, Addresses addresses, std::int64_t position,
                             std::int64_t limit) const {
    constexpr std::int64_t shortest_direct_row = 128;
    const Shape& shape = program_.elements().shape;
    std::byte* const buffer = addresses[destination_.buffer];
    if (destination_.strides.back() != 1 || shape.back() < shortest_direct_row) {
      const std::int64_t count = program_.next_count(position, limit);
      store_strided(destination_, buffer, {shape, position, count}, cursor.read(position, count));
      return count;
    }
    const std::int64_t count = std::min(limit, shape.back() - position % shape.back());
    const std::int64_t offset = destination_.offset + offset_at(shape, destination_.strides, position);
    cursor.write(position, count, buffer + offset * element_bytes_, stream_);
    return count;
  }

  Program program_;
  Machine machine_;
  Operand destination_;
  bool dense_;
  std::int64_t size_;
  std::int64_t element_bytes_;
  std::int64_t line_ = static_cast<std::int64_t>(host_alignment) / element_bytes_;  // Elements in a cache line.
  std::int64_t grain_;                                                              // In blocks.
  bool stream_ = false;
};

}  // namespace

std::unique_ptr<DivisibleKernel> compile_divisible(const Map& map, const Machine& machine) {
  return std::make_unique<MapKernel>(map, machine);
}

std::unique_ptr<Kernel> compile(const Map& map, const Machine& machine) {
  std::unique_ptr<Kernel> transposition =
      machine.forced_variant.starts_with("map.") ? nullptr : compile_transposition(map, machine);
  return transposition ? std::move(transposition) : compile_divisible(map, machine);
}

}  // namespace opkiln::cpu
