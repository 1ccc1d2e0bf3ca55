// A block loop around each formula.
#include "cpu/simd/vec.hpp"
#include "formula/all.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

template <class Formula, class T, std::size_t... I>
[[gnu::flatten]] void run_formula(const Source* arguments, void* result, std::size_t count, bool stream) {
  using V = Vec<T>;
  const T* const data[] = {static_cast<const T*>(arguments[I].data)...};
  const std::size_t mask[] = {arguments[I].mask...};
  T* const out = static_cast<T*>(result);

  // A streaming store needs an aligned address, so a partial vector may come first as well as last.
  std::size_t partial = stream ? (0 - reinterpret_cast<std::uintptr_t>(out)) / sizeof(T) % V::lanes : 0;
  for (std::size_t i = 0; i < count; partial = count - i) {
    if (partial > 0) {
      partial = HWY_MIN(partial, count - i);
      Formula{}(V::load(data[I] + (i & mask[I]), partial)...).store(out + i, partial);
      i += partial;
    }
    for (; i + V::lanes <= count; i += V::lanes) {
      prefetch_after(data[0] + i);
      const V y = Formula{}(V::load(data[I] + (i & mask[I]))...);
      if (stream) {
        hn::Stream(y.raw, V::d, out + i);
      } else {
        y.store(out + i);
      }
    }
  }
}

struct FormulaCollector {
  KernelTable& table;

  template <class... T, class Formula>
  void define(std::string_view name, formula::Lanes<T...> /*lanes*/, Formula /*formula*/) {
    (add<T, Formula>(name, std::make_index_sequence<formula::arity_of<Formula, Vec<T>>()>()), ...);
  }

  template <class T, class Formula, std::size_t... I>
  void add(std::string_view name, std::index_sequence<I...> /*arguments*/) {
    table.add(name, dtype_of<T>(), run_formula<Formula, T, I...>);
  }
};

}  // namespace

void add_formulas(KernelTable& table) {
  FormulaCollector collector{table};
  formula::define_formulas(collector);
}

}  // namespace opkiln::cpu::OPKILN_SIMD
