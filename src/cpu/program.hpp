// Runs a tape over blocks of positions that stay in the L1 cache, one SIMD kernel after another.
#pragma once

#include "cpu/kernels.hpp"
#include "graph/graph.hpp"

namespace opkiln::cpu {

// The address of each of a graph's buffers during a run.
using Addresses = std::byte* const*;

// Memory that is kept from one use to the next.
class Workspace {
 public:
  // Aligned to a cache line, and valid until the next call.
  std::byte* get(std::size_t bytes);

 private:
  std::shared_ptr<void> memory_;
  std::size_t bytes_ = 0;
};

inline constexpr std::size_t max_arguments = 8;

// Whether rows can be streamed out one by one: parts of cache lines are slow to.
bool streams_well(const Destination& out, std::size_t length, std::size_t element_bytes);

// This thread's workspace for blocks.
std::byte* thread_workspace(std::size_t bytes);

class Program {
  struct Instruction;

 public:
  // One evaluation covers up to `block` positions, or more if block() says so. With `by_rows`,
  // next_count() keeps to whole rows or to one, wherever rows are at least max_lanes long.
  Program(Elements elements, const KernelTable& kernels, std::int64_t block, bool by_rows = false);
  Program(const Program&) = delete;

  const Elements& elements() const { return elements_; }
  std::int64_t block() const { return block_; }
  std::size_t workspace_bytes() const { return workspace_bytes_; }
  // How many kernels go over a block.
  int passes() const { return passes_; }

  // Whether one kernel works straight on the operands. Blocks then gain nothing, and Cursor::write takes any count.
  bool is_single_pass() const { return single_pass_; }
  // How many of the `limit` positions from `position` on are best evaluated together.
  std::int64_t next_count(std::int64_t position, std::int64_t limit) const;

  // One thread's use of a program.
  class Cursor {
   public:
    // The last step prefetches from `upcoming`, which is given for position 0.
    Cursor(const Program& program, Addresses addresses, std::byte* workspace, const Upcoming& upcoming = {});

    // The results at `count` row-major positions. Valid until the next call.
    const void* read(std::int64_t position, std::size_t count);
    // A row of the destination is one along the last axis.
    void write(std::int64_t position, std::size_t count, const Destination& out);
    // Hands the arguments of a tape that ends in an open step to a fold, as `rows` rows of `length`. Several arguments
    // need that to be the last axis, or part of it. The fold's elements are also written to `kept`, if there is one.
    void fold(RowFolder folder, std::int64_t position, std::size_t rows, std::size_t length, void* kept, States states,
              double p);

   private:
    // The positions of one evaluation: several whole rows along the last axis, or else any one run.
    struct Block {
      std::int64_t position;
      std::size_t rows;
      std::size_t length;
      bool in_rows;  // Whether no run crosses from one row of the shape to the next.

      std::size_t count() const { return rows * length; }
      Source dense(const void* data) const { return {data, ~std::size_t{0}, static_cast<std::ptrdiff_t>(length)}; }
      bool is_flat(const Destination& out) const {
        return rows == 1 || out.row_step == static_cast<std::ptrdiff_t>(length);
      }
      bool is_flat(const Source& source) const {
        return rows == 1 || source.row_step == (source.mask == 0 ? 0 : static_cast<std::ptrdiff_t>(length));
      }
    };

    Block block_at(std::int64_t position, std::size_t count) const;
    const Source& evaluate(const Block& block, const Destination& out);
    Source load(const Instruction& instruction, const Block& block);
    Source load_displaced(const Instruction& instruction, const Block& block, void* out) const;
    Source check(const Instruction& instruction, const Block& block, void* out) const;
    Source apply(const Instruction& instruction, const Block& block, const Destination& out) const;
    // What a step is to prefetch: for the last, what the cursor was given, or else what follows an argument in memory.
    Upcoming upcoming_for(const Instruction& instruction, const Source* arguments, std::int64_t position,
                          std::size_t length) const;
    const void* packed(const Source& source, DType dtype, const Block& block) const;

    const Program& program_;
    Addresses addresses_;
    Source* registers_;
    std::byte* workspace_;
    Upcoming upcoming_;
    bool periods_filled_ = false;
  };

 private:
  enum class Action {
    scalar,    // Points at a value that the program holds.
    dense,     // Points into the operand.
    periodic,  // Points into a copy of the operand's short period, repeated once for each cursor.
    strided,   // Points into the operand or repeats one element for each row, and else gathers.
    counting,
    displaced,
    check,
    formula,  // Or a conversion.
    open,
  };

  // A scalar in each lane of a vector.
  struct alignas(64) Repeated {
    std::uint64_t lanes[max_lanes];
  };

  struct Instruction {
    Action action;
    std::size_t size;       // Of the result's elements.
    std::size_t place = 0;  // Of the result in the workspace, or of a scalar in scalars_.
    const Operand* operand = nullptr;
    const Step* step = nullptr;
    std::size_t argument_size = 0;  // Of the first argument's elements.
    std::int64_t period = 0;
    std::vector<int> arguments = {};
    GatherKernel gather = nullptr;
    FormulaKernel formula = nullptr;
  };

  Instruction load_instruction(const Operand& operand) const;
  void assign_places();
  void gather(const Instruction& load, const std::byte* base, std::int64_t position, std::size_t count,
              std::byte* out) const;

  Elements elements_;  // Instructions point into it.
  const KernelTable& kernels_;
  std::int64_t block_;
  std::vector<Instruction> instructions_;
  std::vector<Repeated> scalars_;
  std::size_t packed_place_ = 0;
  std::size_t workspace_bytes_ = 0;
  int passes_ = 0;
  bool reads_far_ = false;  // Whether the operands are too large to be in a cache.
  bool single_pass_ = false;
  bool prefers_whole_rows_ = false;
};

}  // namespace opkiln::cpu
