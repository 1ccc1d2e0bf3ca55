// Copies the strips that a Stager asks for.
#include <algorithm>

#include "cpu/simd/tiles.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

// Every store is a whole vector. What it spills into the next row is overwritten, as rows go down and columns go left.
template <class T>
class StripCopy {
 public:
  [[gnu::flatten]] static void run(const Strip& strip) {
    const StripCopy copy(strip);
    const Strip::Span& columns = strip.columns;
    copy.fill_rows(0, strip.rows.first_inside);
    // Vectors that lie wholly inside go a row at a time, if there are enough of them.
    std::int64_t left = (columns.first_inside + lanes - 1) / lanes * lanes;
    std::int64_t right = (columns.end_inside - (strip.stride - 1)) / lanes * lanes;
    if (strip.stride > 2 || right - left < 2 * lanes) left = right = 0;
    for (std::int64_t column = (columns.count - 1) / lanes * lanes; column >= 0; column -= lanes) {
      if (column >= left && column < right) {
        copy.copy_middle(left, right);
        column = left;
      } else {
        copy.copy_column(column);
      }
    }
    copy.fill_rows(strip.rows.end_inside, strip.rows.count);
  }

 private:
  using V = Vec<T>;
  using I = formula::Int<V>;
  static constexpr auto lanes = static_cast<std::int64_t>(V::lanes);

  explicit StripCopy(const Strip& strip) : s_(strip) {}

  void fill_rows(std::int64_t first, std::int64_t end) const {
    T* out = static_cast<T*>(s_.out);
    for (std::int64_t channel = 0; first < end && channel < s_.channels; ++channel, out += s_.out_channel_step) {
      for (std::int64_t i = first * s_.columns.count; i < end * s_.columns.count; i += lanes) V(s_.fill).store(out + i);
    }
  }

  // Calls body(in, out) with the starts of each row that lies inside.
  template <class Body>
  void for_each_row(const Body& body) const {
    for (std::int64_t channel = 0; channel < s_.channels; ++channel) {
      const T* in = static_cast<const T*>(s_.in) + channel * s_.in_channel_step;
      T* out = static_cast<T*>(s_.out) + channel * s_.out_channel_step + s_.rows.first_inside * s_.columns.count;
      for (std::int64_t row = s_.rows.first_inside; row < s_.rows.end_inside;
           ++row, in += s_.in_row_step, out += s_.columns.count)
        body(in, out);
    }
  }

  void copy_middle(std::int64_t left, std::int64_t right) const {
    if (s_.stride == 1) {
      return for_each_row([&](const T* in, T* out) {
        for (std::int64_t i = left; i < right; i += lanes) V::load(in + s_.start + i).store(out + i);
      });
    }
    for_each_row([&](const T* in, T* out) {
      for (std::int64_t i = left; i < right; i += lanes) {
        const T* const from = in + s_.start + 2 * i;
        V(hn::ConcatEven(V::d, V::load(from + lanes).raw, V::load(from).raw)).store(out + i);
      }
    });
  }

  // One vector of every row, picked out of as few vectors of the input as hold its elements.
  void copy_column(std::int64_t column) const {
    const V fill = s_.fill;
    const std::int64_t first = std::max(s_.columns.first_inside - column, std::int64_t{0});
    const std::int64_t end = std::min(s_.columns.end_inside - column, lanes);
    if (first >= end) return for_each_row([&](const T*, T* out) { fill.store(out + column); });
    const std::int64_t from = s_.start + (column + first) * s_.stride;
    const std::int64_t span = (end - first - 1) * s_.stride + 1;
    if (span > 4 * lanes) {
      return for_each_row([&](const T* in, T* out) {
        fill.store(out + column);
        for (std::int64_t i = first; i < end; ++i) out[column + i] = in[from + (i - first) * s_.stride];
      });
    }
    const I lane = hn::Iota(I::d, 0);
    const auto inside = lane >= first && lane < end;
    const I place = select(inside, (lane - first) * s_.stride, 0);
    const auto indices = hn::IndicesFromVec(V::d, (place & (2 * lanes - 1)).raw);
    const auto copy = [&](const auto& pick) {
      for_each_row([&](const T* in, T* out) { select(inside, V(pick(in + from)), fill).store(out + column); });
    };
    // Of two vectors, the first `count` elements may be read.
    const auto pick = [&](const T* in, std::int64_t count) -> V {
      const V high = count > lanes ? V::load(in + lanes, count - lanes) : fill;
      return hn::TwoTablesLookupLanes(V::d, V::load(in, count).raw, high.raw, indices);
    };
    if (span <= lanes) return copy([&](const T* in) { return hn::TableLookupLanes(V::load(in, span).raw, indices); });
    if (span <= 2 * lanes) return copy([&](const T* in) { return pick(in, span); });
    const auto low = place < 2 * lanes;
    copy([&](const T* in) { return select(low, pick(in, 2 * lanes), pick(in + 2 * lanes, span - 2 * lanes)); });
  }

  const Strip s_;
};

}  // namespace

void add_staging(ProductKernels& kernels) {
  kernels.singles.stage = kernels.bytes.stage = StripCopy<std::uint32_t>::run;
  kernels.doubles.stage = StripCopy<std::uint64_t>::run;
}

}  // namespace opkiln::cpu::OPKILN_SIMD
