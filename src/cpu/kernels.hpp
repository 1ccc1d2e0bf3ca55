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

// Writes `rows` dense rows. With `stream` there is one, which starts on a cache line and bypasses the caches:
// finish_streaming() must follow before another thread reads it.
using FormulaKernel = void (*)(const Source* arguments, void* out, std::size_t rows, std::size_t length, bool stream);
using ConvertKernel = void (*)(const void* in, void* out, std::size_t count);

// A formula that converts its own arguments and result, where their types are not its lane's.
struct ConvertingFormula {
  std::string_view name;
  DType lane;
  std::span<const DType> arguments;
  DType result;
  FormulaKernel kernel;
};

// A fold's states lie part by part: value k of state i is at index k * stride + i.
struct States {
  void* data;
  std::size_t stride;
};

struct FoldKernels {
  std::size_t parts;  // Values in a state.
  void (*start)(States states, std::size_t count, double p);
  // Makes a state of each of `count` consecutive rows.
  void (*add_rows)(const void* rows, std::size_t count, std::size_t length, States states, double p);
  // Adds element i of each of `depth` consecutive rows to state i.
  void (*add_columns)(const void* elements, std::size_t depth, std::size_t count, States states, double p);
  void (*merge)(States into, States from, std::size_t count, double p);
  void (*finish)(States states, void* out, std::size_t count, double p);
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

// Copies rows whose row_stride is 1 to rows that are consecutive, `out_row_stride` elements apart.
using TransposeFunction = void (*)(const Rows& rows, void* out, std::ptrdiff_t out_row_stride);

// Collects a target's kernels. Its functions are compiled for the baseline, so no target has to instantiate a
// container.
class KernelTable {
 public:
  void add(std::string_view name, DType lane, FormulaKernel kernel);
  void add(std::string_view name, DType lane, const FoldKernels& kernels);
  void add(DType from, DType to, ConvertKernel kernel);
  void add(const ConvertingFormula& formula);

  FormulaKernel formula(std::string_view name, DType lane) const;
  const FoldKernels& fold(std::string_view name, DType lane) const;
  ConvertKernel convert(DType from, DType to) const;
  std::span<const ConvertingFormula> converting_formulas() const { return converting_; }
  GatherKernel gather(DType dtype) const;

  GatherKernel gathers[4] = {};  // For elements of 1, 2, 4 and 8 bytes.
  TransposeFunction transposes[4] = {};
  void (*stream_copy)(const void* in, void* out, std::size_t bytes) = nullptr;
  void (*finish_streaming)() = nullptr;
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
  std::vector<Entry<ConvertKernel>> conversions_;
  std::vector<ConvertingFormula> converting_;
};

// The kernels for one of simd_targets(). Throws for any other name.
const KernelTable& kernels_for(std::string_view target);

}  // namespace opkiln::cpu
