// Runs a RowGroup's steps over a few rows at a time, with its local buffers in a small area for each thread.
#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "core/host_memory.hpp"
#include "core/small_array.hpp"
#include "cpu/kernel.hpp"

namespace opkiln::cpu {
namespace {

// Elements in a tile of rows: enough to repay starting each step, and few enough for L1.
constexpr std::int64_t tile_elements = 4096;

// Whether a local buffer can lie in the output of the last step, which replaces it element by element. The output's
// lines are then fetched during an earlier step, which has more to compute.
bool can_share(int local, const Map& last, const Machine& machine) {
  const Operand& to = last.destination;
  const auto is_replaced = [&](const Operand& operand) {
    return operand.buffer == local && operand.strides == to.strides;
  };
  return machine.buffers[local].bytes == machine.buffers[to.buffer].bytes &&
         machine.buffers[to.buffer].role != Buffer::Role::local &&
         std::ranges::any_of(last.elements.operands, is_replaced);
}

class RowsKernel : public Kernel {
 public:
  RowsKernel(const RowGroup& group, const Machine& machine)
      : machine_(machine),
        rows_(group.rows),
        tile_(static_cast<std::int64_t>(
            std::bit_floor(static_cast<std::uint64_t>(ceil_div(tile_elements, group.length))))),
        grain_(ceil_div(thread_grain, tile_ * group.length * std::ssize(group.steps))) {
    const std::vector<Primitive> steps = steps_of(group);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const Map* const map = std::get_if<Map>(&steps[i]);
      const Reduce* const next = i + 1 < steps.size() ? std::get_if<Reduce>(&steps[i + 1]) : nullptr;
      if (map == nullptr) {
        steps_.push_back({compile_divisible(std::get<Reduce>(steps[i]), machine), 1, true});
      } else if (auto both = next != nullptr ? compile_together(*map, *next, machine) : nullptr) {
        steps_.push_back({std::move(both), 1, true});
        ++i;
      } else {
        const bool stream = should_stream({{map}}, machine);
        steps_.push_back(
            {compile_divisible(*map, machine, stream), map->elements.size() / rows_, map->elements.size() > rows_});
        stream_ |= stream;
      }
    }
    const Map* const last = std::get_if<Map>(&steps.back());
    for (const int buffer : writes_of(group)) {
      if (machine.buffers[buffer].role != Buffer::Role::local) continue;
      if (!stream_ && !shared_ && last != nullptr && can_share(buffer, *last, machine)) {
        shared_ = {buffer, last->destination.buffer};
        continue;
      }
      const auto row_bytes = static_cast<std::int64_t>(machine.buffers[buffer].bytes) / rows_;
      locals_.push_back({buffer, local_bytes_, row_bytes});
      local_bytes_ += round_up(tile_ * row_bytes, host_alignment);
    }
    const Elements& first = std::get<Reduce>(steps[0]).elements;
    const Operand& from = first.operands[0];
    if (from.is_plain() && is_dense(first.shape, from.strides))
      input_ = {from.buffer, from.offset + tile_ * group.length, size_of(from.dtype)};
    if (last != nullptr && steps_.back().is_wide && !stream_ && !shared_)
      output_ = {last->destination.buffer, 0, size_of(last->destination.dtype)};
  }

  void run(Addresses addresses, const Binding* /*inputs*/) const override {
    machine_.threads.run(ceil_div(rows_, tile_), grain_, [&](std::int64_t first_tile, std::int64_t end_tile) {
      thread_local Workspace local_memory;
      std::byte* const memory = local_memory.get(local_bytes_);
      SmallArray<std::byte*> own(machine_.buffers.size());
      std::copy_n(addresses, machine_.buffers.size(), own.data());
      if (shared_) own[shared_->first] = own[shared_->second];
      const Upcoming none;
      const Upcoming input = input_.at(addresses);
      const Upcoming output = output_.at(addresses);
      for (std::int64_t row = first_tile * tile_; row < std::min(end_tile * tile_, rows_); row += tile_) {
        // Each local buffer is placed so that this tile's rows fall in the thread's memory.
        for (const Local& local : locals_) own[local.buffer] = memory + (local.place - row * local.row_bytes);
        for (const Step& step : steps_) {
          // Memory would stand idle during the later steps, so they fetch the next tile and the lines to be written.
          const bool fetches_output = output.data != nullptr && &step != &steps_.back();
          step.kernel->run_part(own.data(), row * step.in_row, std::min(row + tile_, rows_) * step.in_row,
                                &step == steps_.data() || !step.is_wide ? none
                                : fetches_output                        ? output
                                                                        : input);
        }
      }
      if (stream_) machine_.kernels.finish_streaming();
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
    bool is_wide;         // Whether it goes over every element of a row.
  };
  struct Fetched {
    int buffer = -1;
    std::int64_t offset = 0;
    std::size_t size = 0;

    Upcoming at(Addresses addresses) const {
      return buffer < 0 ? Upcoming() : Upcoming{addresses[buffer] + offset * size, size};
    }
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
  Fetched input_;
  Fetched output_;
  std::optional<std::pair<int, int>> shared_;  // A local buffer, and the buffer that it lies in.
  bool stream_ = false;
};

}  // namespace

std::unique_ptr<Kernel> compile(const RowGroup& group, const Machine& machine) {
  return std::make_unique<RowsKernel>(group, machine);
}

}  // namespace opkiln::cpu
