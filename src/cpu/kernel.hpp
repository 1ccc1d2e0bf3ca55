// A primitive compiled for the CPU.
#pragma once

#include "core/thread_pool.hpp"
#include "cpu/program.hpp"
#include "opkiln/plan.hpp"

namespace opkiln::cpu {

struct Machine {
  const KernelTable& kernels;
  ThreadPool& threads;
  std::string_view forced_variant;
  std::span<const Buffer> buffers = {};  // Of the graph.
};

class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual void run(Addresses addresses) const = 0;

  // Without the work, which the caller knows.
  virtual Explanation::Kernel explain() const = 0;
};

// A kernel that a RowGroup can run piece by piece.
class DivisibleKernel : public Kernel {
 public:
  // Writes the outputs from `first` up to `end`, on this thread.
  virtual void run_part(Addresses addresses, std::int64_t first, std::int64_t end) const = 0;
};

// Variants: map.cached, map.streaming and map.tiles.
std::unique_ptr<Kernel> compile(const Map& map, const Machine& machine);
std::unique_ptr<DivisibleKernel> compile_divisible(const Map& map, const Machine& machine);
// Null unless the map is a plain transposition.
std::unique_ptr<Kernel> compile_transposition(const Map& map, const Machine& machine);
// Variants: reduce.rows and reduce.columns.
std::unique_ptr<Kernel> compile(const Reduce& reduce, const Machine& machine);
std::unique_ptr<DivisibleKernel> compile_divisible(const Reduce& reduce, const Machine& machine);
// Variants: scan.lines, and scan.parts for a few long lines.
std::unique_ptr<Kernel> compile(const Scan& scan, const Machine& machine);
// Variants: scatter.groups and scatter.bands, by whether threads share out the updates or the output.
std::unique_ptr<Kernel> compile(const Scatter& scatter, const Machine& machine);
// Variants: sort.rows, and sort.parts for a few long rows.
std::unique_ptr<Kernel> compile(const Sort& sort, const Machine& machine);
// Variant: rows.
std::unique_ptr<Kernel> compile(const RowGroup& group, const Machine& machine);

// A row of float32 and its exponentials then fit in any L2 cache.
inline constexpr std::int64_t longest_fused_row = 65536;

// The least work to hand to another thread, in elements times passes over them: about a microsecond's worth.
inline constexpr std::int64_t thread_grain = 16384;

// From this size of output on, it and its inputs push each other out of the last cache, and it is faster not to read
// the output's lines in before overwriting them.
inline constexpr std::size_t streaming_bytes = std::size_t{16} << 20;

}  // namespace opkiln::cpu
