#include "cpu/simd/folds.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

struct FoldCollector {
  KernelTable& table;

  template <template <class> class Fold, class... T>
  void define_fold(std::string_view name, formula::Lanes<T...> /*lanes*/) {
    (table.add(name, dtype_of<T>(), FoldLoops<Fold, T>::kernels()), ...);
  }
};

}  // namespace

void add_folds(KernelTable& table) {
  FoldCollector collector{table};
  formula::define_folds(collector);
}

}  // namespace opkiln::cpu::OPKILN_SIMD
