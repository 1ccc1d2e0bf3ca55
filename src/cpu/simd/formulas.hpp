// A block loop around each formula. Each family is compiled in a file of its own, so that an edit rebuilds little.
#pragma once

#include <tuple>

#include "cpu/simd/conversions.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

// Argument number `Index`, which is stored as `Type` and computed with as T.
template <std::size_t Index, class Type, class T>
struct Argument {
  static constexpr hn::Rebind<typename Type::Stored, Tag<T>> d{};

  const typename Type::Stored* data;
  std::size_t mask;
  std::ptrdiff_t row_step;

  explicit Argument(const Source* all)
      : data(static_cast<const typename Type::Stored*>(all[Index].data)),
        mask(all[Index].mask),
        row_step(all[Index].row_step) {}

  Vec<T> at(std::size_t i) const { return convert_vector<Type, Plain<T>>(hn::LoadU(d, data + (i & mask))); }
  Vec<T> at(std::size_t i, std::size_t count) const {
    return convert_vector<Type, Plain<T>>(hn::LoadN(d, data + (i & mask), count));
  }
  void prefetch(std::size_t i) const { prefetch_after(data + (i & mask)); }
};

template <class Formula, class T, class Result, class... Arguments>
[[gnu::flatten]] void run_formula(const Source* sources, void* result, std::size_t rows, std::size_t length,
                                  bool stream) {
  using Stored = typename Result::Stored;
  constexpr hn::Rebind<Stored, Tag<T>> d;
  constexpr std::size_t lanes = Vec<T>::lanes;
  const std::size_t whole = length / lanes * lanes;
  const auto compute = [](auto... x) { return convert_vector<Plain<T>, Result>(Formula{}(x...).raw); };
  [&](Arguments... arguments) {
    for (auto* out = static_cast<Stored*>(result); rows > 0; --rows, out += length) {
      for (std::size_t i = 0; i < whole; i += lanes) {
        // Prefetching costs 10% on data in cache, so it is left to the loops that may be a large map's only pass.
        if (stream || rows > 1 || !std::is_same_v<Stored, T>) std::get<0>(std::tie(arguments...)).prefetch(i);
        const auto y = compute(arguments.at(i)...);
        if constexpr (std::is_same_v<Stored, T>) {
          stream ? hn::Stream(y, d, out + i) : hn::StoreU(y, d, out + i);
        } else {
          hn::StoreU(y, d, out + i);
        }
      }
      if (whole < length) hn::StoreN(compute(arguments.at(whole, length - whole)...), d, out + whole, length - whole);
      ((arguments.data += arguments.row_step), ...);
    }
  }(Arguments(sources)...);
}

struct FormulaCollector {
  KernelTable& table;

  template <class... T, class Formula>
  void define(std::string_view name, formula::Lanes<T...> /*lanes*/, Formula /*formula*/) {
    (add<T, Formula>(name, std::make_index_sequence<formula::arity_of<Formula, Vec<T>>()>()), ...);
  }

  template <class T, class Formula, std::size_t... I>
  void add(std::string_view name, std::index_sequence<I...> /*arguments*/) {
    table.add(name, dtype_of<T>(), run_formula<Formula, T, Plain<T>, Argument<I, Plain<T>, T>...>);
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
void add_converting_formulas(KernelTable& table);

}  // namespace opkiln::cpu::OPKILN_SIMD
