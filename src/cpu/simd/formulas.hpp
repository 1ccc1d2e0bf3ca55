// A block loop around each formula. Each family is compiled in a file of its own, so that an edit rebuilds little.
#pragma once

#include "cpu/simd/vec.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

template <class Formula, class T, std::size_t... I>
[[gnu::flatten]] void run_formula(const Source* arguments, void* result, std::size_t rows, std::size_t length,
                                  bool stream) {
  using V = Vec<T>;
  const T* data[] = {static_cast<const T*>(arguments[I].data)...};
  const std::size_t mask[] = {arguments[I].mask...};
  const std::size_t whole = length / V::lanes * V::lanes;
  for (T* out = static_cast<T*>(result); rows > 0; --rows, out += length, ((data[I] += arguments[I].row_step), ...)) {
    for (std::size_t i = 0; i < whole; i += V::lanes) {
      prefetch_after(data[0] + i);
      const V y = Formula{}(V::load(data[I] + (i & mask[I]))...);
      if (stream) {
        hn::Stream(y.raw, V::d, out + i);
      } else {
        y.store(out + i);
      }
    }
    if (whole < length)
      Formula{}(V::load(data[I] + (whole & mask[I]), length - whole)...).store(out + whole, length - whole);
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

void add_normalization(FormulaCollector collector);
void add_arithmetic(FormulaCollector collector);
void add_exponentials(FormulaCollector collector);
void add_trigonometry(FormulaCollector collector);
void add_hyperbolics(FormulaCollector collector);
void add_powers(FormulaCollector collector);
void add_gaussians(FormulaCollector collector);
void add_quantization(FormulaCollector collector);
void add_activations(FormulaCollector collector);

}  // namespace opkiln::cpu::OPKILN_SIMD
