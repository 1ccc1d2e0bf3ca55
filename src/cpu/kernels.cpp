#include "cpu/kernels.hpp"

#include <hwy/targets.h>

#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "cpu/products/amx.hpp"
#include "opkiln/device.hpp"

namespace opkiln {
namespace cpu {

// The files in simd/ are compiled once for each of these namespaces: see CMakeLists.txt there.
namespace portable {
void add_kernels(KernelTable& table);
}
namespace avx2 {
void add_kernels(KernelTable& table);
}
namespace avx512 {
void add_kernels(KernelTable& table);
}
namespace vnni {
void add_byte_tiles(ProductKernels& kernels);
}

namespace {

#if defined(__x86_64__)
void add_avx512_kernels(KernelTable& table) {
  avx512::add_kernels(table);
  if ((hwy::SupportedTargets() & HWY_AVX3_DL) == 0) return;
  static ProductKernels products = *table.products;
  vnni::add_byte_tiles(products);
#if defined(__linux__)
  use_amx(products);
#endif
  table.products = &products;
}
#endif

template <void (*Add)(KernelTable&)>
const KernelTable& table_of() {
  static const KernelTable& table = *[] {
    auto* filled = new KernelTable;
    Add(*filled);
    return filled;
  }();
  return table;
}

struct Target {
  std::string_view name;
  std::int64_t needs;  // Highway's bit for it, or 0 for what the whole build assumes.
  const KernelTable& (*kernels)();
};

constexpr Target targets[] = {
#if defined(__x86_64__)
    {"avx512", HWY_AVX3, table_of<add_avx512_kernels>},
    {"avx2", HWY_AVX2, table_of<avx2::add_kernels>},
#endif
#if defined(__aarch64__)
    {"neon", 0, table_of<portable::add_kernels>},
#else
    {"portable", 0, table_of<portable::add_kernels>},
#endif
};

bool runs_here(const Target& target) {
  static const std::int64_t supported = hwy::SupportedTargets();
  return (supported & target.needs) == target.needs;
}

}  // namespace

void KernelTable::add(std::string_view name, DType lane, FormulaKernel kernel) {
  formulas_.push_back({name, lane, kernel});
}

void KernelTable::add(std::string_view name, DType lane, const FoldKernels& kernels) {
  folds_.push_back({name, lane, kernels});
}

void KernelTable::add(DType from, DType to, FormulaKernel kernel) {
  conversions_.push_back({name_of(from), to, kernel});
}

void KernelTable::add(const ConvertingFormula& formula) { converting_.push_back(formula); }
void KernelTable::add(const FoldedFormula& formula) { folded_.push_back(formula); }
void KernelTable::add(DType lane, const ScanKernels& kernels) { scans_.push_back({"scan", lane, kernels}); }

template <class Kernel>
const Kernel& KernelTable::find(const std::vector<Entry<Kernel>>& entries, std::string_view name, DType dtype) {
  const auto found = std::ranges::find_if(entries, [&](const auto& e) { return e.dtype == dtype && e.name == name; });
  if (found == entries.end()) unsupported("the CPU has no {} kernel for {}", name, dtype);
  return found->kernel;
}

FormulaKernel KernelTable::formula(std::string_view name, DType lane) const { return find(formulas_, name, lane); }
const FoldKernels& KernelTable::fold(std::string_view name, DType lane) const { return find(folds_, name, lane); }
FormulaKernel KernelTable::convert(DType from, DType to) const { return find(conversions_, name_of(from), to); }
const ScanKernels& KernelTable::scan(DType lane) const { return find(scans_, "scan", lane); }
CopyKernel KernelTable::copy(DType dtype) const { return copies[std::countr_zero(size_of(dtype))]; }
GatherKernel KernelTable::gather(DType dtype) const { return gathers[std::countr_zero(size_of(dtype))]; }

const KernelTable& kernels_for(std::string_view name) {
  for (const Target& target : targets) {
    if (target.name == name && runs_here(target)) return target.kernels();
  }
  invalid("SIMD target {:?} does not run here; this machine has {}", name, fmt::join(simd_targets(), ", "));
}

}  // namespace cpu

std::vector<std::string> simd_targets() {
  std::vector<std::string> names;
  for (const cpu::Target& target : cpu::targets) {
    if (cpu::runs_here(target)) names.emplace_back(target.name);
  }
  return names;
}

}  // namespace opkiln
