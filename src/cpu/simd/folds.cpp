// Block loops around each fold.
#include "formula/folds.hpp"

#include "cpu/simd/vec.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

template <template <class> class FoldTemplate, class T>
class FoldLoops {
 public:
  static FoldKernels kernels() { return {parts, start, add_rows, add_columns, merge, finish}; }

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

  [[gnu::flatten]] static void add_columns(const void* elements, std::size_t depth, std::size_t count, States states,
                                           double p) {
    for (std::size_t i = 0; i < count; i += lanes) {
      State state = load(states, i);
      const T* from = static_cast<const T*>(elements) + i;
      for (std::size_t row = 0; row < depth; ++row, from += count) {
        __builtin_prefetch(from + depth * count, 0, 2);
        state = Fold::add(state, count - i >= lanes ? V::load(from) : V::load(from, count - i), p);
      }
      store(state, states, i, count - i);
    }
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

  // A state whose lanes each hold a share of the row.
  static State fold_row(const T* row, std::size_t length, V p) {
    State state = Fold::start(p);
    std::size_t i = 0;
    // Two chains hide each other's latency, and restarting them bounds the rounding error.
    while (length - i >= 8 * lanes) {
      State one = Fold::start(p);
      State other = one;
      for (const std::size_t end = HWY_MIN(length, i + 128 * lanes); i + 2 * lanes <= end; i += 2 * lanes) {
        prefetch_after(row + i);
        if (lanes * sizeof(T) == 64) prefetch_after(row + i + lanes);
        one = Fold::add(one, V::load(row + i), p);
        other = Fold::add(other, V::load(row + i + lanes), p);
      }
      state = Fold::merge(state, Fold::merge(one, other, p), p);
    }
    for (; i + lanes <= length; i += lanes) {
      prefetch_after(row + i);
      state = Fold::add(state, V::load(row + i), p);
    }
    if (i == length) return state;
    return V::select_each(V::first(length - i), Fold::add(state, V::load(row + i, length - i), p), state);
  }

  // Takes `count` states in which each row has `width` adjacent lanes, and returns one with a lane for each row.
  // Merging the even lanes of two states with their odd lanes halves the width, at the cost of about one merge for each
  // state.
  static State merge_lanes(State* states, std::size_t count, std::size_t width, V p) {
    for (; width > 1; width /= 2, count = (count + 1) / 2) {
      for (std::size_t i = 0; i < count; i += 2) {
        const State& low = states[i];
        const State& high = states[HWY_MIN(i + 1, count - 1)];
        states[i / 2] =
            Fold::merge(state_of([&](auto k) { return V(hn::ConcatEven(V::d, high[k].raw, low[k].raw)); }),
                        state_of([&](auto k) { return V(hn::ConcatOdd(V::d, high[k].raw, low[k].raw)); }), p);
      }
    }
    return states[0];
  }

  [[gnu::flatten]] static void add_rows(const void* rows, std::size_t count, std::size_t length, States out,
                                        double parameter) {
    const V p = parameter;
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
      const T* const data = static_cast<const T*>(rows) + first * length;
      State states[lanes];
      std::size_t filled = 0;
      for (std::size_t row = 0; row < group; row += rows_in_vector) {
        if (rows_in_vector == 1) {
          states[filled++] = fold_row(data + row * length, length, p);
        } else {
          prefetch_after(data + row * length);
          const V x = hn::TableLookupLanes(V::load(data + row * length, (group - row) * length).raw, spread);
          states[filled++] = V::select_each(inside, Fold::add(Fold::start(p), x, p), Fold::start(p));
        }
      }
      store(merge_lanes(states, filled, width, p), out, first, group);
    }
  }
};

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
