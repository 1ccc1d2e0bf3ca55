// The SIMD kernels of one instruction set. They work on blocks, and know nothing of shapes or threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "opkiln/dtype.hpp"

namespace opkiln::cpu {

// No vector has more lanes than this.
inline constexpr std::size_t max_lanes = 16;

// An argument of a formula: element i of a row is at [i & mask], and rows are `row_step` elements apart. A mask of 0
// repeats one value along the row, which is stored max_lanes times.
struct Source {
  const void* data;
  std::size_t mask;
  std::ptrdiff_t row_step;
};

// Where rows go, `row_step` elements apart. Those that `stream` bypass the caches, and finish_streaming() must follow
// before another thread reads them.
struct Destination {
  void* data = nullptr;
  std::ptrdiff_t row_step = 0;
  bool stream = false;
};

// Memory for a loop to prefetch as it goes, if any: `element_bytes` of it for each element.
struct Upcoming {
  const std::byte* data = nullptr;
  std::size_t element_bytes = 0;
  std::ptrdiff_t row_step = 0;
};

// How far ahead of a load to prefetch, in bytes. Hardware prefetchers stop at page boundaries and while a block is
// being worked on in cache.
inline constexpr std::size_t prefetch_distance = 4096;

// Fetching into L2 only measured 10% faster than into L1, whose queue is short.
[[gnu::always_inline]] inline void prefetch(const void* address, std::ptrdiff_t bytes) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(address) + bytes), 0, 2);
  asm volatile("");  // GCC otherwise drops calls to a function that only prefetches.
}

// One trip of a kernel over some rows.
struct Pass {
  std::size_t rows;
  std::size_t length;
  Destination out = {};
  Upcoming upcoming = {};
};

using FormulaKernel = void (*)(const Source* arguments, const Pass& pass);

// A formula that converts its own arguments and result, where their types are not its lane's. With no name, it only
// converts.
struct Signature {
  std::string_view name;
  DType lane;
  std::span<const DType> arguments;
  DType result;
};

struct ConvertingFormula {
  Signature signature;
  FormulaKernel kernel;
};

// A fold's states lie part by part: value k of state i is at index k * stride + i.
struct States {
  void* data;
  std::size_t stride;
};

// Makes a state of each row. Rows shorter than max_lanes have to follow each other.
using RowFolder = void (*)(const Source* arguments, const Pass& pass, States states, double p);

// The depth to give add_columns for long rows. It measured twice as fast as one row at a time.
inline constexpr std::size_t column_streams = 8;

struct FoldKernels {
  std::size_t parts;  // Values in a state.
  void (*start)(States states, std::size_t count, double p);
  RowFolder add_rows;
  // Adds element i of each of `depth` rows to state i.
  void (*add_columns)(const Source& rows, std::size_t depth, std::size_t count, States states, double p);
  void (*merge)(States into, States from, std::size_t count, double p);
  void (*finish)(States states, void* out, std::size_t count, double p);
};

// A fold along rows that computes its own elements, and also writes them out if the pass has a destination.
struct FoldedFormula {
  std::string_view fold;
  Signature signature;
  RowFolder add_rows;
};

// Running sums or products. A sum is its carry plus the sum of the elements since that was taken.
struct ScanKernels {
  // Adds along one line, and returns the sum of its elements in `sum`.
  void (*add_along)(const void* in, std::size_t count, const void* carry, void* sum, void* out);
  // One step along each of `count` lines that lie side by side. Without `sums`, the carries are multiplied.
  void (*step)(const void* in, std::size_t count, void* carries, void* sums, bool exclusive, void* out);
};

// A two-dimensional run of elements. Strides are in elements.
struct Rows {
  const void* data;
  std::size_t count;
  std::size_t length;
  std::ptrdiff_t row_stride;
  std::ptrdiff_t stride;
};

// Packs the rows densely. May write up to gather_overrun bytes past them.
using GatherKernel = void (*)(const Rows& rows, void* out);
inline constexpr std::size_t gather_overrun = 256;

// For rows whose stride is 0 or 1.
using CopyKernel = void (*)(const Rows& rows, const Destination& out);

// Loads table[min(start + i * stride + shifts[i], last)] for words of 4 bytes, where the sum wraps.
using DisplacedLoad = void (*)(const void* table, std::uint32_t last, std::uint32_t start, std::uint32_t stride,
                               const std::int32_t* shifts, std::size_t count, void* out);

// Counts negative indices from the end of an axis of `size`, and returns whether all are then inside it.
using IndexCheck = bool (*)(const void* indices, std::size_t count, std::int64_t size, void* out);

// Copies rows whose row_stride is 1 to rows that are consecutive, `out_row_stride` elements apart. It can
// prefetch as many rows again.
using TransposeFunction = void (*)(const Rows& rows, void* out, std::ptrdiff_t out_row_stride, bool prefetches);

struct ProductKernels;

// Collects a target's kernels. Its functions are compiled for the baseline, so no target has to instantiate a
// container.
class KernelTable {
 public:
  void add(std::string_view name, DType lane, FormulaKernel kernel);
  void add(std::string_view name, DType lane, const FoldKernels& kernels);
  void add(DType from, DType to, FormulaKernel kernel);
  void add(const ConvertingFormula& formula);
  void add(const FoldedFormula& formula);
  void add(DType lane, const ScanKernels& kernels);

  FormulaKernel formula(std::string_view name, DType lane) const;
  const FoldKernels& fold(std::string_view name, DType lane) const;
  FormulaKernel convert(DType from, DType to) const;
  std::span<const ConvertingFormula> converting_formulas() const { return converting_; }
  std::span<const FoldedFormula> folded_formulas() const { return folded_; }
  const ScanKernels& scan(DType lane) const;
  GatherKernel gather(DType dtype) const;
  CopyKernel copy(DType dtype) const;

  GatherKernel gathers[4] = {};  // For elements of 1, 2, 4 and 8 bytes.
  CopyKernel copies[4] = {};
  TransposeFunction transposes[4] = {};
  DisplacedLoad load_displaced_words = nullptr;
  IndexCheck index_checks[3] = {};  // From int32 to int32, from int64 to int32 and from int64 to int64.
  void (*finish_streaming)() = nullptr;
  const ProductKernels* products = nullptr;
  // Reads a multiple of 256 bytes and returns a checksum.
  std::uint32_t (*read)(const void* in, std::size_t bytes) = nullptr;

 private:
  template <class Kernel>
  struct Entry {
    std::string_view name;
    DType dtype;
    Kernel kernel;
  };

  template <class Kernel>
  static const Kernel& find(const std::vector<Entry<Kernel>>& entries, std::string_view name, DType dtype);

  std::vector<Entry<FormulaKernel>> formulas_;
  std::vector<Entry<FoldKernels>> folds_;
  std::vector<Entry<FormulaKernel>> conversions_;
  std::vector<Entry<ScanKernels>> scans_;
  std::vector<ConvertingFormula> converting_;
  std::vector<FoldedFormula> folded_;
};

// The kernels for one of simd_targets(). Throws for any other name.
const KernelTable& kernels_for(std::string_view target);

}  // namespace opkiln::cpu
