// The vocabulary of formula/vocabulary.hpp on symbols: running a formula records it as the body of a WGSL function.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formula/vocabulary.hpp"
#include "graph/tape.hpp"

namespace opkiln::webgpu {

// Refuses float64.
void check_supported(DType dtype);

// "f32", "i32", "u32", or "vec2<u32>" for 64-bit integers.
std::string_view wgsl_type(DType lane);

enum class Operation {
  add,
  subtract,
  multiply,
  divide,
  negate,
  bit_and,
  bit_or,
  bit_xor,
  bit_not,
  shift_left,
  shift_right,
  equal,
  less,
  less_equal,
  both,
  either,
  invert,
  select,
  min,
  max,
  abs,
  fma,
  sqrt,
  rsqrt,
  round,
  floor,
  trunc,
  opaque,
  fmod,
  multiply_high,
  power,
};

// Collects the statements of one function. While it lives, it is where this thread's symbols are recorded.
class Recorder {
 public:
  explicit Recorder(Subnormals subnormals);
  ~Recorder();
  Recorder(const Recorder&) = delete;

  // These return the number of a new symbol.
  static int named(std::string text);
  static int literal(Number number, DType lane);
  static int apply(Operation operation, DType lane, int a, int b = -1, int c = -1);
  static int reinterpret(int a, DType from, DType to);
  static int convert(int a, DType to);

  // Replaces the symbols by variables, and opens a branch on `rare`. end_patch assigns to them and closes it.
  // The branch is taken only while the shader's `careful` is set; its `unusual` notes that it was called for.
  static void begin_patch(int rare, std::span<int> symbols);
  // The same for a branch that is always taken when it is called for.
  static void begin_branch(int wanted, std::span<int> symbols);
  static void end_patch(std::span<const int> variables, std::span<const int> values);

  const std::string& text(int symbol) const { return texts_[symbol]; }
  const std::string& body() const { return body_; }

 private:
  int declare(std::string_view keyword, std::string_view expression);

  Subnormals subnormals_;
  std::vector<std::string> texts_;
  std::string body_;
  int depth_ = 1;
  int variables_ = 0;
};

struct Condition {
  int id;

  friend Condition operator&&(Condition a, Condition b) {
    return {Recorder::apply(Operation::both, DType::uint32, a.id, b.id)};
  }
  friend Condition operator||(Condition a, Condition b) {
    return {Recorder::apply(Operation::either, DType::uint32, a.id, b.id)};
  }
  friend Condition operator!(Condition a) { return {Recorder::apply(Operation::invert, DType::uint32, a.id)}; }
};

template <class T>
struct Symbol {
  using Lane = T;
  using Mask = Condition;
  template <class Other>
  using With = Symbol<Other>;

  static constexpr DType lane = dtype_of<T>();
  static constexpr bool fuses = false;
  static constexpr bool rounds_correctly = false;

  int id = -1;

  Symbol() = default;
  template <class Value>
    requires std::is_arithmetic_v<Value>
  Symbol(Value value) {
    using Wide = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;
    id = Recorder::literal(static_cast<Wide>(static_cast<T>(value)), lane);
  }

  static Symbol numbered(int number) {
    Symbol symbol;
    symbol.id = number;
    return symbol;
  }
  static Symbol of(Operation operation, Symbol a, Symbol b = {}, Symbol c = {}) {
    return numbered(Recorder::apply(operation, lane, a.id, b.id, c.id));
  }

  template <class Other>
  Symbol<Other> reinterpret() const {
    return Symbol<Other>::numbered(Recorder::reinterpret(id, lane, dtype_of<Other>()));
  }
  template <class Other>
  Symbol<Other> convert() const {
    return Symbol<Other>::numbered(Recorder::convert(id, dtype_of<Other>()));
  }

  friend Symbol operator+(Symbol a, Symbol b) { return of(Operation::add, a, b); }
  friend Symbol operator-(Symbol a, Symbol b) { return of(Operation::subtract, a, b); }
  friend Symbol operator*(Symbol a, Symbol b) { return of(Operation::multiply, a, b); }
  friend Symbol operator/(Symbol a, Symbol b) { return of(Operation::divide, a, b); }
  friend Symbol operator-(Symbol a) { return of(Operation::negate, a); }

  friend Symbol operator&(Symbol a, Symbol b) { return of(Operation::bit_and, a, b); }
  friend Symbol operator|(Symbol a, Symbol b) { return of(Operation::bit_or, a, b); }
  friend Symbol operator^(Symbol a, Symbol b) { return of(Operation::bit_xor, a, b); }
  friend Symbol operator~(Symbol a) { return of(Operation::bit_not, a); }
  friend Symbol operator<<(Symbol a, Symbol b) { return of(Operation::shift_left, a, b); }
  friend Symbol operator>>(Symbol a, Symbol b) { return of(Operation::shift_right, a, b); }

  friend Mask operator==(Symbol a, Symbol b) { return {of(Operation::equal, a, b).id}; }
  friend Mask operator!=(Symbol a, Symbol b) { return !(a == b); }
  friend Mask operator<(Symbol a, Symbol b) { return {of(Operation::less, a, b).id}; }
  friend Mask operator<=(Symbol a, Symbol b) { return {of(Operation::less_equal, a, b).id}; }
  friend Mask operator>(Symbol a, Symbol b) { return b < a; }
  friend Mask operator>=(Symbol a, Symbol b) { return b <= a; }

  friend Symbol select(Mask m, Symbol yes, Symbol no) { return of(Operation::select, numbered(m.id), yes, no); }
  friend Symbol min(Symbol a, Symbol b) { return of(Operation::min, a, b); }
  friend Symbol max(Symbol a, Symbol b) { return of(Operation::max, a, b); }
  friend Symbol abs(Symbol a) { return of(Operation::abs, a); }

  friend Symbol fma(Symbol a, Symbol b, Symbol c) { return of(Operation::fma, a, b, c); }
  friend Symbol sqrt(Symbol a) { return of(Operation::sqrt, a); }
  friend Symbol rsqrt(Symbol a) { return of(Operation::rsqrt, a); }
  friend Symbol round(Symbol a) { return of(Operation::round, a); }
  friend Symbol floor(Symbol a) { return of(Operation::floor, a); }
  friend Symbol trunc(Symbol a) { return of(Operation::trunc, a); }
  friend Symbol opaque(Symbol a) { return of(Operation::opaque, a); }
  friend Symbol fmod(Symbol a, Symbol b) { return of(Operation::fmod, a, b); }
  friend Symbol wrapping_power(Symbol a, Symbol b) { return of(Operation::power, a, b); }
  friend Symbol multiply_high(Symbol a, Symbol b) { return of(Operation::multiply_high, a, b); }

  template <std::size_t Count, class Slow>
  static std::array<Symbol, Count> patch(Mask rare, std::array<Symbol, Count> usual, const Slow& slow) {
    std::array<int, Count> variables = ids_of(usual);
    Recorder::begin_patch(rare.id, variables);
    Recorder::end_patch(variables, ids_of(slow()));
    for (std::size_t k = 0; k < Count; ++k) usual[k].id = variables[k];
    return usual;
  }

  template <class Other>
  static Symbol branch(Mask wanted, Symbol usual, const Other& other) {
    Recorder::begin_branch(wanted.id, {&usual.id, 1});
    Recorder::end_patch({&usual.id, 1}, std::array{other().id});
    return usual;
  }

  template <std::size_t Count>
  static std::array<int, Count> ids_of(const std::array<Symbol, Count>& symbols) {
    std::array<int, Count> ids{};
    for (std::size_t k = 0; k < Count; ++k) ids[k] = symbols[k].id;
    return ids;
  }
};

}  // namespace opkiln::webgpu
