// What formulas are written in.
//
// A formula is a branch-free template over a value type V, whose V::Lane is float, double, or a 32- or 64-bit integer.
// The CPU's V is a SIMD vector (cpu/simd/vec.hpp); WebGPU's records WGSL (webgpu/shaders/symbol.hpp). Both provide:
//
//   any lane   V(number)  + - *  comparisons  select(mask, a, b)  min  max  abs  and  && || !  on masks
//   floats     /  fma  sqrt  rsqrt  round (to even)  floor  trunc  opaque  fmod (exact, and slow)
//   float64    each_lane(function, x...), which calls <cmath>: only the CPU has this type
//   integers   & | ^ ~  << >> (by less than the width)  / (truncates; not by 0, nor the lowest value by -1)
//              wrapping_power (the exponent counts as unsigned)
//   uint32     multiply_high
//   members    reinterpret<T>() and convert<T>() to another lane of the same width; convert truncates, in range only
//
// Write for the weakest machine. On a GPU, arithmetic and comparisons may flush subnormals to zero, division and square
// roots are a few ULP off, min and max may drop a NaN, and the compiler may reassociate: opaque(x) stops it from
// looking through x. fma is not always fused, on either back end. V::fuses says that it is, and V::rounds_correctly
// that division and square roots are right to the last bit. A GPU also turns a select on a comparison of floats into
// min or max, so only a test of the bits keeps a NaN, unless V::max_keeps_second_nan.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

namespace opkiln::formula {

// The lane types that a formula is defined for.
template <class... T>
struct Lanes {};
inline constexpr Lanes<float, double> floats;
inline constexpr Lanes<std::int32_t, std::uint32_t, std::int64_t, std::uint64_t> integers;
inline constexpr Lanes<float, double, std::int32_t, std::uint32_t, std::int64_t, std::uint64_t> numbers;

// A function whose formula is for float32. Float64 takes the C library's, a lane at a time.
template <double (*Library)(double), class Table, class Formula>
void define_with_library(Table& table, std::string_view name, Formula formula) {
  table.define(name, Lanes<float>(), formula);
  table.define(name, Lanes<double>(), [](auto x) { return each_lane(Library, x); });
}

// The number of V arguments that a generic lambda takes.
template <class Formula, class V, class... Arguments>
constexpr std::size_t arity_of() {
  if constexpr (std::is_invocable_v<Formula, V, Arguments...>) {
    return 1 + sizeof...(Arguments);
  } else {
    return arity_of<Formula, V, V, Arguments...>();
  }
}

template <class V>
inline constexpr bool is_real = std::is_floating_point_v<typename V::Lane>;
template <class V>
inline constexpr bool is_single = std::is_same_v<typename V::Lane, float>;
template <class V>
using Limits = std::numeric_limits<typename V::Lane>;

// The value types of the same width as V.
template <class V>
using Int = typename V::template With<std::conditional_t<sizeof(typename V::Lane) == 4, std::int32_t, std::int64_t>>;
template <class V>
using Unsigned = typename V::template With<std::make_unsigned_t<typename Int<V>::Lane>>;
template <class V>
using Real = typename V::template With<std::conditional_t<sizeof(typename V::Lane) == 4, float, double>>;

template <class V>
Int<V> to_bits(V x) {
  return x.template reinterpret<typename Int<V>::Lane>();
}
template <class V>
Real<V> from_bits(V bits) {
  return bits.template reinterpret<typename Real<V>::Lane>();
}
template <class V>
Unsigned<V> as_unsigned(V x) {
  return x.template reinterpret<typename Unsigned<V>::Lane>();
}
template <class V>
Int<V> to_int(V x) {
  return x.template convert<typename Int<V>::Lane>();
}
template <class V>
Real<V> to_real(V x) {
  return x.template convert<typename Real<V>::Lane>();
}

// `usual`, except in the lanes of `rare`, which take `slow()`. That is evaluated only when some lane needs it.
template <class V, std::size_t Count, class Slow>
std::array<V, Count> patch(typename V::Mask rare, std::array<V, Count> usual, const Slow& slow) {
  return V::patch(rare, usual, slow);
}
template <class V, class Slow>
V patch(typename V::Mask rare, V usual, const Slow& slow) {
  return V::patch(rare, std::array<V, 1>{usual}, [&] { return std::array<V, 1>{slow()}; })[0];
}

// As patch, where the other way is not rare. A GPU then branches, and does not compute everything twice.
template <class V, class Other>
V branch(typename V::Mask wanted, V usual, const Other& other) {
  if constexpr (requires { V::branch(wanted, usual, other); }) {
    return V::branch(wanted, usual, other);
  } else {
    return patch(wanted, usual, other);
  }
}

// c0 + c1 x + c2 x^2 + ...
template <class V, class... Higher>
V polynomial(V x, double c0, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return c0;
  } else {
    return fma(polynomial(x, higher...), x, c0);
  }
}

// The first `Terms` terms of the power series whose k-th coefficient is Coefficient(k).
template <int Terms, auto Coefficient, int K = 0, class V>
V series(V x) {
  constexpr double coefficient = Coefficient(K);
  if constexpr (K + 1 == Terms) {
    return coefficient;
  } else {
    return fma(series<Terms, Coefficient, K + 1>(x), x, coefficient);
  }
}

}  // namespace opkiln::formula
