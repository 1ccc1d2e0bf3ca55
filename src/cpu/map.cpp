#include "core/error.hpp"
#include "core/host_memory.hpp"
#include "cpu/kernel.hpp"

namespace opkiln::cpu {
namespace {

constexpr std::int64_t block = 1024;

// Rows at least this long are worth a block of their own, where that saves gathering an operand.
constexpr std::int64_t shortest_whole_row = 256;

class MapKernel : public Kernel {
 public:
  MapKernel(const Map& map, const Machine& machine)
      : program_(map.elements, machine.kernels, block),
        machine_(machine),
        output_(map.output),
        size_(map.elements.size()),
        element_bytes_(static_cast<std::int64_t>(size_of(map.elements.tape.dtype()))),
        grain_(ceil_div(thread_grain / block, std::max(program_.passes(), 1))) {
    const std::string_view forced = machine.forced_variant;
    stream_ = forced == "map.streaming" ||
              (forced != "map.cached" && static_cast<std::size_t>(size_ * element_bytes_) >= streaming_bytes);
    const std::int64_t row = map.elements.shape.back();
    if (program_.prefers_whole_rows() && row >= shortest_whole_row) row_ = row;
  }

  void run(Addresses addresses) const override {
    // Blocks are shifted to begin on the output's cache lines.
    std::byte* const out = addresses[output_];
    const auto shift = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(out) % host_alignment) >>
                       std::countr_zero(static_cast<std::uint64_t>(element_bytes_));
    machine_.threads.run(ceil_div(size_ + shift, block), grain_, [&](std::int64_t first_block, std::int64_t end_block) {
      Program::Cursor cursor(program_, addresses, thread_workspace(program_.workspace_bytes()));
      const std::int64_t end = std::min(end_block * block - shift, size_);
      for (std::int64_t position = std::max<std::int64_t>(first_block * block - shift, 0); position < end;) {
        std::int64_t count = end - position;
        if (!program_.is_single_pass()) count = std::min(count, block - (position + shift) % (block / 16));
        if (row_ != 0) count = std::min(count, row_ - position % row_);
        cursor.write(position, count, out + position * element_bytes_, stream_);
        position += count;
      }
      if (stream_) machine_.kernels.finish_streaming();
    });
  }

  Explanation::Kernel explain() const override {
    const int threads = machine_.threads.threads_for(ceil_div(size_, block), grain_);
    return {.variant = stream_ ? "map.streaming" : "map.cached",
            .launch = fmt::format("threads: {}, passes over each block: {}", threads, std::max(program_.passes(), 1))};
  }

 private:
  Program program_;
  Machine machine_;
  int output_;
  std::int64_t size_;
  std::int64_t element_bytes_;
  std::int64_t grain_;    // In blocks.
  std::int64_t row_ = 0;  // The length of the rows that blocks keep within, if they do.
  bool stream_ = false;
};

}  // namespace

std::unique_ptr<Kernel> compile(const Map& map, const Machine& machine) {
  return std::make_unique<MapKernel>(map, machine);
}

}  // namespace opkiln::cpu
