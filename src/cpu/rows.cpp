// Runs a RowGroup's steps over a few rows at a time, with its local buffers in a small area for each thread.
#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "core/host_memory.hpp"
#include "core/small_array.hpp"
#include "cpu/kernel.hpp"

namespace opkiln::cpu {
namespace {

// Elements in a tile of rows: enough to repay starting each step.
constexpr std::int64_t tile_elements = 4096;

class RowsKernel : public Kernel {
 public:
  RowsKernel(const RowGroup& group, const Machine& machine)
      : machine_(machine),
        rows_(group.rows),
        tile_(static_cast<std::int64_t>(
            std::bit_ceil(static_cast<std::uint64_t>(ceil_div(tile_elements, group.length))))),
        grain_(ceil_div(thread_grain, tile_ * group.length * std::ssize(group.steps))) {
    for (const Primitive& step : steps_of(group)) {
      const Map* const map = std::get_if<Map>(&step);
      steps_.push_back(
          {map != nullptr ? compile_divisible(*map, machine) : compile_divisible(std::get<Reduce>(step), machine),
           map != nullptr ? map->elements.size() / rows_ : 1});
      const int buffer = writes_of(step)[0];
      if (machine.buffers[buffer].role != Buffer::Role::local) continue;
      const auto row_bytes = static_cast<std::int64_t>(machine.buffers[buffer].bytes) / rows_;
      locals_.push_back({buffer, local_bytes_, row_bytes});
      local_bytes_ += round_up(tile_ * row_bytes, host_alignment);
    }
  }

  void run(Addresses addresses) const override {
    machine_.threads.run(ceil_div(rows_, tile_), grain_, [&](std::int64_t first_tile, std::int64_t end_tile) {
      thread_local Workspace local_memory;
      std::byte* const memory = local_memory.get(local_bytes_);
      SmallArray<std::byte*> own(machine_.buffers.size());
      std::copy_n(addresses, machine_.buffers.size(), own.data());
      for (std::int64_t row = first_tile * tile_; row < std::min(end_tile * tile_, rows_); row += tile_) {
        // Each local buffer is placed so that this tile's rows fall in the thread's memory.
        for (const Local& local : locals_) own[local.buffer] = memory + (local.place - row * local.row_bytes);
        for (const auto& [kernel, in_row] : steps_)
          kernel->run_part(own.data(), row * in_row, std::min(row + tile_, rows_) * in_row);
      }
    });
  }

  Explanation::Kernel explain() const override {
    return {.variant = "rows",
            .launch = fmt::format("threads: {}, rows in a tile: {}",
                                  machine_.threads.threads_for(ceil_div(rows_, tile_), grain_), tile_)};
  }

 private:
  struct Step {
    std::unique_ptr<DivisibleKernel> kernel;
    std::int64_t in_row;  // Outputs for each row.
  };
  struct Local {
    int buffer;
    std::int64_t place;
    std::int64_t row_bytes;
  };

  Machine machine_;
  std::int64_t rows_;
  std::int64_t tile_;
  std::int64_t grain_;
  std::vector<Step> steps_;
  std::vector<Local> locals_;
  std::int64_t local_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> compile(const RowGroup& group, const Machine& machine) {
  return std::make_unique<RowsKernel>(group, machine);
}

}  // namespace opkiln::cpu
