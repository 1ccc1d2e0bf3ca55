// A primitive compiled for the CPU.
#pragma once

#include "core/thread_pool.hpp"
#include "cpu/program.hpp"
#include "graph/backend.hpp"

namespace opkiln::cpu {

struct Machine {
  const KernelTable& kernels;
  ThreadPool& threads;
  std::string_view forced_variant;
  std::span<const Buffer> buffers = {};  // Of the graph.
  std::span<const Tensor> constants = {};
};

class Kernel {
 public:
  virtual ~Kernel() = default;

  // The run's inputs tell which of them are constant.
  virtual void run(Addresses addresses, const Binding* inputs) const = 0;

  // Without the work, which the caller knows.
  virtual Explanation::Kernel explain() const = 0;
};

// A kernel that a RowGroup can run piece by piece.
class DivisibleKernel : public Kernel {
 public:
  // Writes the outputs from `first` up to `end`, on this thread. See Program::Cursor for `upcoming`.
  // The caller finishes any streaming.
  virtual void run_part(Addresses addresses, std::int64_t first, std::int64_t end, const Upcoming& upcoming) const = 0;
};

// Variants: map.cached, map.streaming and map.tiles.
std::unique_ptr<Kernel> compile(const Map& map, const Machine& machine);
std::unique_ptr<DivisibleKernel> compile_divisible(const Map& map, const Machine& machine, bool stream);
// Whether the maps, taken together, are better off writing past the caches.
bool should_stream(std::span<const Map* const> maps, const Machine& machine);
// How many of the first primitives are maps that fill one buffer between them, or that take one apart.
std::size_t count_pieces(std::span<const Primitive> primitives, const Machine& machine);
// Variant: map.pieces, which runs a little of each in turn, so that memory is gone through once.
std::unique_ptr<Kernel> compile_pieces(std::span<const Primitive> pieces, const Machine& machine);
// If the map is a plain transposition, the axis along which its input is consecutive.
std::optional<std::size_t> transposed_axis(const Map& map);
std::unique_ptr<Kernel> compile_transposition(const Map& map, const Machine& machine);
// Variants: reduce.rows and reduce.columns.
std::unique_ptr<Kernel> compile(const Reduce& reduce, const Machine& machine);
std::unique_ptr<DivisibleKernel> compile_divisible(const Reduce& reduce, const Machine& machine);
// Runs a map, and a reduction of the rows that it writes, in one pass. Null unless a folded formula can.
std::unique_ptr<DivisibleKernel> compile_together(const Map& map, const Reduce& reduce, const Machine& machine);
// Variants: scan.lines, and scan.parts for a few long lines.
std::unique_ptr<Kernel> compile(const Scan& scan, const Machine& machine);
// Variants: scatter.groups and scatter.bands, by whether threads share out the updates or the output.
std::unique_ptr<Kernel> compile(const Scatter& scatter, const Machine& machine);
// Variants: sort.rows, and sort.parts for a few long rows.
std::unique_ptr<Kernel> compile(const Sort& sort, const Machine& machine);
// Variant: rows.
std::unique_ptr<Kernel> compile(const RowGroup& group, const Machine& machine);
// Variants: product.packed, product.in_place, product.dot and product.windows, each with +parts for a split depth, and
// product.winograd2 and product.winograd4.
std::unique_ptr<Kernel> compile(const Product& product, const Machine& machine);
// Variants: sliding.staged, and sliding.planes for the common windows.
std::unique_ptr<Kernel> compile(const Sliding& sliding, const Machine& machine);
// Variants: attention.packed, and attention.dot for a few queries.
std::unique_ptr<Kernel> compile(const Attention& attention, const Machine& machine);

std::unique_ptr<Executable> compile(Graph graph, const Machine& machine);

// A row of float32 and its exponentials then fit in any L2 cache.
inline constexpr std::int64_t longest_fused_row = 65536;

inline constexpr Preferences preferences{.cheap_primitives = true,
                                         .longest_fused_row = longest_fused_row,
                                         .has_product = true,
                                         .has_sliding = true,
                                         .has_attention = true};

// The least work to hand to another thread, in elements times passes over them: about a microsecond's worth.
inline constexpr std::int64_t thread_grain = 16384;

// From this much read and written on, inputs and outputs push each other out of the last cache, and it is faster not
// to read the output's lines in before overwriting them. Copying 16 MiB measured up to half slower that way.
inline constexpr std::size_t streaming_traffic = std::size_t{48} << 20;

}  // namespace opkiln::cpu
