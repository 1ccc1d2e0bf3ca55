// Block loops around a fold.
#pragma once

#include "cpu/simd/formulas.hpp"
#include "formula/folds.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

template <template <class> class FoldTemplate, class T>
class FoldLoops {
 public:
  static FoldKernels kernels() {
    return {parts, start, add_rows<ComputedFrom<Unchanged, T, Plain<T>>>, add_columns, merge, finish};
  }

  template <class Rows>
  static RowFolder folder_of() {
    return add_rows<Rows>;
  }

 private:
  using V = Vec<T>;
  using Fold = FoldTemplate<V>;
  using State = typename Fold::State;
  static constexpr std::size_t parts = std::tuple_size_v<State>;
  static constexpr std::size_t lanes = V::lanes;

  // The state whose value k is make(k).
  template <class Make>
  static State state_of(Make make) {
    return [&]<std::size_t... K>(std::index_sequence<K...>) {
      return State{make(std::integral_constant<std::size_t, K>())...};
    }(std::make_index_sequence<parts>());
  }

  // Arrays of states are padded, so a whole vector may be read from anywhere in one.
  static State load(States states, std::size_t i) {
    return state_of([&](auto k) { return V::load(static_cast<const T*>(states.data) + k * states.stride + i); });
  }

  static void store(const State& state, States states, std::size_t i, std::size_t count) {
    state_of([&](auto k) {
      T* const to = static_cast<T*>(states.data) + k * states.stride + i;
      count >= lanes ? state[k].store(to) : state[k].store(to, count);
      return state[k];
    });
  }

  [[gnu::flatten]] static void start(States states, std::size_t count, double p) {
    for (std::size_t i = 0; i < count; i += lanes) store(Fold::start(p), states, i, count - i);
  }

  [[gnu::flatten]] static void add_columns(const Source& rows, std::size_t depth, std::size_t count, States states,
                                           double p) {
    const std::ptrdiff_t step = rows.row_step;
    const T* const first = static_cast<const T*>(rows.data);
    const std::ptrdiff_t ahead = step * static_cast<std::ptrdiff_t>(depth * sizeof(T));
    // Rows that are far apart are streams of their own to the hardware, which then does better alone.
    const bool adjacent = step * sizeof(T) < 2048;
    const auto add_column = [&](std::size_t i, auto... rest) {
      State state = load(states, i);
      const T* from = first + i;
      for (std::size_t row = 0; row < depth; ++row, from += step) {
        if (adjacent) prefetch(from, ahead);
        state = Fold::add(state, V::load(from, rest...), p);
      }
      store(state, states, i, (rest + ... + (sizeof...(rest) == 0 ? lanes : 0)));
    };
    std::size_t i = 0;
    // Each row then has a load instruction of its own, whose stride the hardware can follow.
    for (; parts == 1 && !adjacent && depth == column_streams && i + lanes <= count; i += lanes) {
      State state = load(states, i);
#pragma GCC unroll 8
      for (std::size_t row = 0; row < column_streams; ++row)
        state = Fold::add(state, V::load(first + row * step + i), p);
      store(state, states, i, lanes);
    }
    for (; i + lanes <= count; i += lanes) add_column(i);
    if (i < count) add_column(i, count - i);
  }

  [[gnu::flatten]] static void merge(States into, States from, std::size_t count, double p) {
    for (std::size_t i = 0; i < count; i += lanes)
      store(Fold::merge(load(into, i), load(from, i), p), into, i, count - i);
  }

  [[gnu::flatten]] static void finish(States states, void* out, std::size_t count, double p) {
    for (std::size_t i = 0; i < count; i += lanes) {
      const State state = V::select_each(V::first(HWY_MIN(count - i, lanes)), load(states, i), Fold::start(p));
      Fold::finish(state, p).store(static_cast<T*>(out) + i, count - i);
    }
  }

  // A vector of the row, or as much of one as `count` says. It is also stored, if there is somewhere to.
  static V element(const auto& row, T* kept, std::size_t i, auto... count) {
    const V x = row.at(i, count...);
    if (kept != nullptr) x.store(kept + i, count...);
    return x;
  }

  // A state whose lanes each hold a share of the row.
  static State fold_row(const auto& row, T* kept, std::size_t length, V p) {
    State state = Fold::start(p);
    std::size_t i = 0;
    // Several chains hide each other's latency, and restarting them bounds the rounding error.
    while (length - i >= 8 * lanes) {
      State one = Fold::start(p);
      State other = one;
      for (const std::size_t end = HWY_MIN(length, i + 128 * lanes); i + 4 * lanes <= end; i += 4 * lanes) {
        row.prefetch(i, 4 * lanes);
        const V x[] = {row.at(i), row.at(i + lanes), row.at(i + 2 * lanes), row.at(i + 3 * lanes)};
        one = Fold::add(Fold::add(one, x[0], p), x[2], p);
        other = Fold::add(Fold::add(other, x[1], p), x[3], p);
#pragma GCC unroll 4
        for (std::size_t k = 0; kept != nullptr && k < 4; ++k) x[k].store(kept + i + k * lanes);
      }
      state = Fold::merge(state, Fold::merge(one, other, p), p);
    }
    for (; i + lanes <= length; i += lanes) {
      row.prefetch(i);
      state = Fold::add(state, element(row, kept, i), p);
    }
    if (i == length) return state;
    return V::select_each(V::first(length - i), Fold::add(state, element(row, kept, i, length - i), p), state);
  }

  static State halved(const State& low, const State& high, V p) {
    return Fold::merge(state_of([&](auto k) { return V(hn::ConcatEven(V::d, high[k].raw, low[k].raw)); }),
                       state_of([&](auto k) { return V(hn::ConcatOdd(V::d, high[k].raw, low[k].raw)); }), p);
  }

  // What merge_lanes does with a state for each lane, from next() in turn, but in registers.
  template <std::size_t Count = lanes>
  static State merge_each_lane(const auto& next, V p) {
    if constexpr (Count == 1) {
      return next();
    } else {
      const State low = merge_each_lane<Count / 2>(next, p);
      return halved(low, merge_each_lane<Count / 2>(next, p), p);
    }
  }

  // Takes `count` states in which each row has `width` adjacent lanes, and returns one with a lane for each row.
  // Merging the even lanes of two states with their odd lanes halves the width, at the cost of about one merge for each
  // state.
  static State merge_lanes(State* states, std::size_t count, std::size_t width, V p) {
    for (; width > 1; width /= 2, count = (count + 1) / 2) {
      for (std::size_t i = 0; i < count; i += 2)
        states[i / 2] = halved(states[i], states[HWY_MIN(i + 1, count - 1)], p);
    }
    return states[0];
  }

  template <class Rows>
  [[gnu::flatten]] static void add_rows(const Source* sources, const Pass& pass, States out, double parameter) {
    const V p = parameter;
    const std::size_t count = pass.rows;
    const std::size_t length = pass.length;
    Rows rows(sources, pass.upcoming);
    T* kept = std::is_same_v<Rows, ComputedFrom<Unchanged, T, Plain<T>>> ? nullptr : static_cast<T*>(pass.out.data);
    // Rows of up to half a vector share one, each padded to a power of two.
    const std::size_t width = HWY_MIN(std::bit_ceil(length), lanes);
    const int shift = std::countr_zero(width);
    const std::size_t rows_in_vector = lanes >> shift;
    using I = formula::Int<V>;
    const I lane = hn::Iota(I::d, 0);
    const auto inside = (lane & (width - 1)) < HWY_MIN(length, lanes);
    const auto spread =
        hn::IndicesFromVec(V::d, select(inside, (lane >> shift) * length + (lane & (width - 1)), 0).raw);

    for (std::size_t first = 0; first < count; first += lanes) {
      const std::size_t group = HWY_MIN(lanes, count - first);
      if constexpr (parts == 1 && std::is_same_v<Rows, ComputedFrom<Unchanged, float, Plain<float>>>) {
        const auto next = [&] {
          rows.prefetch(0);
          const V x = rows.at(0, length);
          rows.skip_rows(1);
          return V::select_each(inside, Fold::add(Fold::start(p), x, p), Fold::start(p));
        };
        if (group == lanes && width == lanes && length <= lanes) {
          store(merge_each_lane(next, p), out, first, lanes);
          continue;
        }
      }
      State states[lanes];
      std::size_t filled = 0;
      for (std::size_t row = 0; row < group; row += rows_in_vector) {
        if (rows_in_vector == 1) {
          states[filled++] = fold_row(rows, kept, length, p);
        } else {
          rows.prefetch(0);
          const V x = hn::TableLookupLanes(element(rows, kept, 0, (group - row) * length).raw, spread);
          states[filled++] = V::select_each(inside, Fold::add(Fold::start(p), x, p), Fold::start(p));
        }
        rows.skip_rows(rows_in_vector);
        if (kept != nullptr) kept += rows_in_vector * length;
      }
      store(merge_lanes(states, filled, width, p), out, first, group);
    }
  }
};

}  // namespace opkiln::cpu::OPKILN_SIMD
