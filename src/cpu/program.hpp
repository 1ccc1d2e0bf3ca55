// Runs a tape over blocks of positions that stay in the L1 cache, one SIMD kernel after another.
#pragma once

#include "cpu/kernels.hpp"
#include "graph/graph.hpp"

namespace opkiln::cpu {

// The address of each of a graph's buffers during a run.
using Addresses = std::byte* const*;

// Memory for one thread's blocks, aligned to a cache line and valid until that thread asks again.
std::byte* thread_workspace(std::size_t bytes);

class Program {
 public:
  // `block` is the most positions that one evaluation covers.
  Program(Elements elements, const KernelTable& kernels, std::int64_t block);
  Program(const Program&) = delete;

  const Elements& elements() const { return elements_; }
  std::int64_t block() const { return block_; }
  std::size_t workspace_bytes() const { return workspace_bytes_; }
  // How many kernels go over a block.
  int passes() const { return passes_; }

  // Whether every operand can be used where it lies, and at most one kernel runs: blocks then gain nothing, and
  // Cursor::write takes any number of positions.
  bool is_single_pass() const { return single_pass_; }
  // Whether an operand is gathered for a block that crosses from one row, along the last axis, to the next.
  bool prefers_whole_rows() const { return prefers_whole_rows_; }

  // One thread's use of a program.
  class Cursor {
   public:
    Cursor(const Program& program, Addresses addresses, std::byte* workspace);

    // The results at `count` row-major positions. Valid until the next call.
    const void* read(std::int64_t position, std::size_t count);
    void write(std::int64_t position, std::size_t count, void* out, bool stream);

   private:
    Source evaluate(std::int64_t position, std::size_t count, void* out, bool stream);
    const void* spread(Source result, std::size_t count);

    const Program& program_;
    Addresses addresses_;
    Source* registers_;
    std::byte* workspace_;
    bool periods_filled_ = false;
  };

 private:
  enum class Action {
    scalar,    // Points at a value that the program holds.
    dense,     // Points into the operand.
    periodic,  // Points into a copy of the operand's short period, repeated once for each cursor.
    strided,   // Points into the operand or repeats one element within a row, and gathers across rows.
    convert,
    formula,
  };

  struct Instruction {
    Action action;
    std::size_t size;       // Of the result's elements.
    std::size_t place = 0;  // Of the result in the workspace, or of a scalar in scalars_.
    const Operand* operand = nullptr;
    std::int64_t period = 0;
    std::vector<int> arguments = {};
    GatherKernel gather = nullptr;
    ConvertKernel convert = nullptr;
    FormulaKernel formula = nullptr;
  };

  Instruction load_instruction(const Operand& operand) const;
  void assign_places();
  void gather(const Instruction& load, const std::byte* base, std::int64_t position, std::size_t count,
              std::byte* out) const;
  Source load_strided(const Instruction& load, const std::byte* base, std::int64_t position, std::size_t count,
                      std::byte* block) const;

  const Elements elements_;  // Instructions point into it.
  const KernelTable& kernels_;
  std::int64_t block_;
  std::vector<Instruction> instructions_;
  std::vector<std::byte> scalars_;
  std::size_t spread_place_ = 0;
  std::size_t workspace_bytes_ = 0;
  int passes_ = 0;
  bool single_pass_ = false;
  bool prefers_whole_rows_ = false;
};

}  // namespace opkiln::cpu
