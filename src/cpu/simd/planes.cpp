// The common windows of pools and depthwise convolutions. A vector of columns goes down several rows at once, so each
// vector that is loaded serves every output row whose window has it.
#include "cpu/simd/tiles.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

using V = Vec<float>;
using I = Vec<std::int32_t>;
constexpr auto lanes = static_cast<std::int64_t>(V::lanes);

template <PlaneFold Fold, std::size_t Height, std::size_t Stride>
class PlaneLoops {
 public:
  [[gnu::flatten]] static bool run(const PlaneRows& given) {
    const PlaneRows p = given;
    V probe = 0;
    for (std::int64_t plane = 0; plane < p.planes; ++plane) {
      const V added =
          p.addend.data != nullptr ? static_cast<const float*>(p.addend.data)[plane * p.addend.row_step] : -0.0F;
      for (std::int64_t row = 0; row < p.rows; row += outputs) {
        const std::int64_t top = p.y + row * stride;
        const std::int64_t end = HWY_MIN(p.in_height, p.y + (p.rows - 1) * stride + static_cast<std::int64_t>(Height));
        const float* rows[inputs];
        for (std::int64_t i = 0; i < static_cast<std::int64_t>(inputs); ++i)
          rows[i] = top + i >= 0 && top + i < end ? p.in + plane * p.in_plane_step + (top + i) * p.in_width : p.outside;
        for (std::int64_t column = 0; column < p.width; column += lanes) {
          const auto results = fold(p, rows, p.x + column * stride, plane, probe);
          float* const out = p.out + plane * p.out_plane_step + row * p.width + column;
          unrolled<outputs>([&](auto r) {
            prefetch(out + r * p.width, HWY_MAX(outputs * p.width * sizeof(float), prefetch_distance / 2));
          });
          const auto store = [&](auto... count) {
            unrolled<outputs>([&](auto r) {
              if (row + static_cast<std::int64_t>(r) < p.rows) (results[r] + added).store(out + r * p.width, count...);
            });
          };
          column + lanes <= p.width ? store() : store(p.width - column);
        }
      }
    }
    return hn::AllFalse(V::d, hn::IsNaN(probe.raw));
  }

 private:
  static constexpr std::int64_t stride = Stride;
  static constexpr std::size_t outputs = plane_rows_at_once;
  static constexpr std::size_t inputs = (outputs - 1) * Stride + Height;
  static constexpr bool weighted = Fold == PlaneFold::weighted_sum;
  // Whether each input row is first folded across the window. With a stride of 2 they would not fit in registers.
  static constexpr bool separable = !weighted && Stride == 1;
  static constexpr float identity = Fold == PlaneFold::maximum ? -std::numeric_limits<float>::infinity() : 0;

  static V combined(V a, V b) { return Fold == PlaneFold::maximum ? max(a, b) : a + b; }

  // Hands take(row, phase, vector) the taps of `Phases` columns of the window, from the one that starts at x.
  template <std::size_t Phases, class Take>
  static void load(const PlaneRows& p, const float* const* rows, std::int64_t x, const Take& take) {
    const auto places = formula::as_unsigned(I(hn::Iota(I::d, 0)) * stride + x);
    const V::Mask inside[] = {places < p.in_width, places + 1 < p.in_width};
    unrolled<inputs>([&](auto row) {
      const V low = V::load(rows[row] + x);
      if constexpr (Stride == 1) {
        take(row, 0, select(inside[0], low, identity));
      } else {
        const V high = V::load(rows[row] + x + lanes);
        take(row, 0, select(inside[0], V(hn::ConcatEven(V::d, high.raw, low.raw)), identity));
        if (Phases > 1) take(row, 1, select(inside[1], V(hn::ConcatOdd(V::d, high.raw, low.raw)), identity));
      }
    });
  }

  static std::array<V, outputs> fold(const PlaneRows& p, const float* const* rows, std::int64_t x, std::int64_t plane,
                                     V& probe) {
    std::array<V, separable ? inputs : outputs> sums;
    unrolled<sums.size()>([&](auto i) { sums[i] = identity; });
    const std::int64_t ahead = HWY_MAX(outputs * stride * p.in_width * sizeof(float), prefetch_distance);
    unrolled<outputs * Stride>(
        [&](auto row) { unrolled<Stride>([&](auto i) { prefetch(rows[inputs - 1 - row] + x + i * lanes, ahead); }); });
    const auto add_columns = [&](std::int64_t tap, auto phases) {
      V weights[Height][phases];
      if constexpr (weighted) {
        const float* const first = p.weights + plane * Height * p.window_width + tap;
        unrolled<Height>(
            [&](auto y) { unrolled<phases>([&](auto i) { weights[y][i] = first[y * p.window_width + i]; }); });
      }
      V probes[] = {0, 0, 0, 0};
      load<phases>(p, rows, x + tap, [&](auto row, std::size_t phase, V element) {
        if constexpr (separable) sums[row] = combined(sums[row], element);
        unrolled<separable ? 0 : Height>([&](auto y) {
          if constexpr (row >= y && (row - y) % Stride == 0 && (row - y) / Stride < outputs) {
            V& sum = sums[(row - y) / Stride];
            sum = weighted ? fma(weights[y][phase], element, sum) : combined(sum, element);
          }
        });
        // A maximum may drop a NaN, but a sum does not.
        if (Fold == PlaneFold::maximum) probes[row % 4] = probes[row % 4] + element;
      });
      if (Fold == PlaneFold::maximum) probe = probe + ((probes[0] + probes[1]) + (probes[2] + probes[3]));
    };
    std::int64_t tap = 0;
    for (; tap + stride <= p.window_width; tap += stride)
      add_columns(tap, std::integral_constant<std::size_t, Stride>());
    if (Stride > 1 && tap < p.window_width) add_columns(tap, std::integral_constant<std::size_t, 1>());
    if constexpr (!separable) {
      return sums;
    } else {
      std::array<V, outputs> results;
      unrolled<outputs>([&](auto r) {
        results[r] = sums[r];
        unrolled<Height - 1>([&](auto y) { results[r] = combined(results[r], sums[r + y + 1]); });
      });
      return results;
    }
  }
};

template <PlaneFold Fold>
PlaneKernel kernel_for(std::int64_t height, std::int64_t stride) {
  const auto either = [&]<std::size_t Height>() -> PlaneKernel {
    return stride == 1 ? PlaneLoops<Fold, Height, 1>::run : stride == 2 ? PlaneLoops<Fold, Height, 2>::run : nullptr;
  };
  if (height == 3) return either.template operator()<3>();
  if (height == 5) return either.template operator()<5>();
  if constexpr (Fold == PlaneFold::weighted_sum) {
    return height == 7 && stride == 1 ? PlaneLoops<Fold, 7, 1>::run : nullptr;
  } else {
    return height == 2 && stride == 2 ? PlaneLoops<Fold, 2, 2>::run : nullptr;
  }
}

}  // namespace

void add_planes(ProductKernels& kernels) {
  kernels.plane_kernel = [](PlaneFold fold, std::int64_t height, std::int64_t stride) {
    using enum PlaneFold;
    return (fold == weighted_sum ? kernel_for<weighted_sum>
            : fold == sum        ? kernel_for<sum>
                                 : kernel_for<maximum>)(height, stride);
  };
}

}  // namespace opkiln::cpu::OPKILN_SIMD
