// A block loop around each formula. Each family is compiled in a file of its own, so that an edit rebuilds little.
#pragma once

#include "cpu/simd/conversions.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

// Argument number `Index`, which is stored as `Type` and computed with as T.
template <std::size_t Index, class Type, class T>
struct Argument {
  const typename Type::Stored* data;
  std::size_t mask;
  std::ptrdiff_t row_step;

  explicit Argument(const Source* all)
      : data(static_cast<const typename Type::Stored*>(all[Index].data)),
        mask(all[Index].mask),
        row_step(all[Index].row_step) {}

  Vec<T> at(std::size_t i, auto... count) const { return load_as<T, Type>(data + (i & mask), count...); }
};

struct Unchanged {
  auto operator()(auto x) const { return x; }
};

// A formula over the rows of its arguments, from the first on.
template <class Formula, class... Arguments>
class Computed : Arguments... {
 public:
  Computed(const Source* sources, const Upcoming& upcoming)
      : Arguments(sources)...,
        upcoming_{upcoming.data != nullptr ? upcoming.data : reinterpret_cast<const std::byte*>(sources),
                  upcoming.element_bytes, upcoming.row_step} {}

  auto at(std::size_t i, auto... count) const { return Formula{}(Arguments::at(i, count...)...); }

  // For about `count` elements from `i` on.
  void prefetch(std::size_t i, std::size_t count = 1) const {
#pragma GCC unroll 4
    for (std::size_t line = 0; line < count; line += 16)
      cpu::prefetch(upcoming_.data, i * upcoming_.element_bytes + 4 * line);
  }

  void skip_rows(std::ptrdiff_t rows) {
    ((Arguments::data += rows * Arguments::row_step), ...);
    upcoming_.data += rows * upcoming_.row_step * static_cast<std::ptrdiff_t>(upcoming_.element_bytes);
  }

 private:
  Upcoming upcoming_;  // With nothing to prefetch, a line that is in cache anyway: that costs less than a branch.
};

template <class Formula, class T, class... Types, std::size_t... I>
Computed<Formula, Argument<I, Types, T>...> computed_from(std::index_sequence<I...> /*arguments*/);

// The same, by the types that the arguments are stored as.
template <class Formula, class T, class... Types>
using ComputedFrom = decltype(computed_from<Formula, T, Types...>(std::index_sequence_for<Types...>()));

template <class T, class Result, class... Types>
Signature signature_of(std::string_view name) {
  static constexpr DType types[] = {Types::dtype...};
  return {name, dtype_of<T>(), types, Result::dtype};
}

template <class T, class Result, class Rows>
[[gnu::flatten]] void run_formula(const Source* sources, const Pass& given) {
  using Stored = typename Result::Stored;
  constexpr hn::Rebind<Stored, Tag<T>> d;
  constexpr std::size_t lanes = Vec<T>::lanes;
  const Pass pass = given;
  // Stores that straddle cache lines cost double, which a long row repays avoiding.
  const bool aligns = pass.out.stream || pass.length >= 16 * lanes;
  const auto narrowed = [](Vec<T> y) { return convert_vector<Plain<T>, Result>(y.raw); };
  Rows rows(sources, pass.upcoming);
  auto* out = static_cast<Stored*>(pass.out.data);
  for (std::size_t row = 0; row < pass.rows; ++row, rows.skip_rows(1), out += pass.out.row_step) {
    const std::size_t head = aligns ? (0 - reinterpret_cast<std::uintptr_t>(out)) / sizeof(Stored) % lanes : 0;
    // Part of a vector, then whole ones, and then around again for the rest.
    for (std::size_t i = 0, part = HWY_MIN(head, pass.length); i < pass.length; part = pass.length - i) {
      if (part > 0) hn::StoreN(narrowed(rows.at(i, part)), d, out + i, part);
      for (i += part; i + lanes <= pass.length; i += lanes) {
        rows.prefetch(i);
        const auto y = narrowed(rows.at(i));
        HWY_UNLIKELY(pass.out.stream && lanes * sizeof(Stored) >= 16) ? hn::Stream(y, d, out + i)
                                                                      : hn::StoreU(y, d, out + i);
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
    table.add(name, dtype_of<T>(), run_formula<T, Plain<T>, Computed<Formula, Argument<I, Plain<T>, T>...>>);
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
