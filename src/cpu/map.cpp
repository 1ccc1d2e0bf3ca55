#include "core/error.hpp"
#include "core/host_memory.hpp"
#include "cpu/indexed.hpp"
#include "cpu/kernel.hpp"
#include "graph/passes.hpp"

namespace opkiln::cpu {
namespace {

constexpr std::int64_t block = 1024;

// Whether the destination's rows are apart, but long enough for kernels to write where they belong.
bool writes_rows(const Map& map) {
  return !is_dense(map.elements.shape, map.destination.strides) && map.destination.strides.back() == 1 &&
         map.elements.shape.back() >= static_cast<std::int64_t>(max_lanes);
}

bool can_stream(const Map& map) {
  const Operand& to = map.destination;
  const Destination rows{.row_step = row_stride_of(to.strides) | to.offset};
  return is_dense(map.elements.shape, to.strides) ||
         (writes_rows(map) && streams_well(rows, map.elements.shape.back(), size_of(to.dtype)));
}

// Kernels are called for each rectangle of the last two axes. Where those are tiny, the nearest long axis goes last.
Map with_long_rows(Map map) {
  const Shape& shape = map.elements.shape;
  if (shape.size() < 3 || shape.back() * shape[shape.size() - 2] >= 16) return map;
  const auto found = std::ranges::find_if(shape.rbegin(), shape.rend(), [](std::int64_t size) { return size >= 16; });
  if (found == shape.rend()) return map;
  const std::size_t axis = shape.rend() - found - 1;
  return with_axis_last(std::move(map), axis);
}

class MapKernel : public DivisibleKernel {
 public:
  MapKernel(const Map& map, const Machine& machine, bool stream)
      : program_(map.elements, machine.kernels, block, writes_rows(map)),
        machine_(machine),
        destination_(map.destination),
        dense_(is_dense(map.elements.shape, map.destination.strides)),
        in_rows_(writes_rows(map)),
        size_(map.elements.size()),
        element_bytes_(static_cast<std::int64_t>(size_of(map.elements.tape.dtype()))),
        grain_(ceil_div(thread_grain / block, std::max(program_.passes(), 1))),
        stream_(stream && can_stream(map)) {}

  void run(Addresses addresses, const Binding* /*inputs*/) const override {
    const std::int64_t shift = shift_of(addresses);
    machine_.threads.run(ceil_div(size_ + shift, block), grain_, [&](std::int64_t first_block, std::int64_t end_block) {
      run_part(addresses, std::max<std::int64_t>(first_block * block - shift, 0),
               std::min(end_block * block - shift, size_), {});
      if (stream_) machine_.kernels.finish_streaming();
    });
  }

  void run_part(Addresses addresses, std::int64_t position, std::int64_t end, const Upcoming& upcoming) const final {
    Program::Cursor cursor(program_, addresses, thread_workspace(program_.workspace_bytes()), upcoming);
    const std::int64_t shift = shift_of(addresses);
    while (position < end && !dense_)
      position += write_strided(cursor, addresses, position, std::min(end - position, program_.block()));
    while (position < end) {
      const std::int64_t past_line = (position + shift) & (line_ - 1);
      const bool whole = program_.is_single_pass();
      const std::int64_t count = program_.next_count(
          position, whole ? end - position : std::min(end - position, program_.block() - past_line));
      cursor.write(position, count,
                   {addresses[destination_.buffer] + (destination_.offset + position) * element_bytes_,
                    program_.elements().shape.back(), stream_});
      position += count;
    }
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
    const Shape& shape = program_.elements().shape;
    std::byte* const buffer = addresses[destination_.buffer];
    const std::int64_t count = program_.next_count(position, limit);
    if (in_rows_) {
      const std::int64_t offset = destination_.offset + offset_at(shape, destination_.strides, position);
      cursor.write(position, count, {buffer + offset * element_bytes_, row_stride_of(destination_.strides), stream_});
    } else {
      store_strided(destination_, buffer, {shape, position, count}, cursor.read(position, count));
    }
    return count;
  }

  Program program_;
  Machine machine_;
  Operand destination_;
  bool dense_;
  bool in_rows_;
  std::int64_t size_;
  std::int64_t element_bytes_;
  std::int64_t line_ = static_cast<std::int64_t>(host_alignment) / element_bytes_;  // Elements in a cache line.
  std::int64_t grain_;                                                              // In blocks.
  bool stream_;
};

}  // namespace

bool should_stream(std::span<const Map* const> maps, const Machine& machine) {
  if (machine.buffers[maps[0]->destination.buffer].role == Buffer::Role::local) return false;
  if (machine.forced_variant.starts_with("map.")) return machine.forced_variant == "map.streaming";
  std::size_t read = 0;
  std::size_t written = 0;
  for (const Map* map : maps) {
    const std::int64_t size = map->elements.size();
    written += size_of(map->destination.dtype, size);
    for (const Operand& operand : map->elements.operands) {
      if (operand.buffer != counting_buffer)
        read += std::min(size_of(operand.dtype, size), machine.buffers[operand.buffer].bytes);
    }
  }
  return read + written >= streaming_traffic && 4 * written >= streaming_traffic;
}

std::unique_ptr<DivisibleKernel> compile_divisible(const Map& map, const Machine& machine, bool stream) {
  return std::make_unique<MapKernel>(map, machine, stream);
}

std::unique_ptr<Kernel> compile(const Map& given, const Machine& machine) {
  const Map map = with_long_rows(given);
  if (!machine.forced_variant.starts_with("map.") && transposed_axis(map)) return compile_transposition(map, machine);
  return compile_divisible(map, machine, should_stream({{&map}}, machine));
}

}  // namespace opkiln::cpu
