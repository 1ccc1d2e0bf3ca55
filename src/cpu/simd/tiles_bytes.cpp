// Products of bytes, which are exact in int32. On x86 this file is compiled once more, for CPUs that have VNNI.
#include "cpu/simd/tiles.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

using V = Vec<std::int32_t>;

struct FourProducts {
  using Word = std::int32_t;
  static constexpr Word start = 0;
  static V step(V sum, V a, V b) {
    return hn::SumOfMulQuadAccumulate(V::d, hn::BitCast(hn::Repartition<std::uint8_t, Tag<std::int32_t>>(), b.raw),
                                      hn::BitCast(hn::Repartition<std::int8_t, Tag<std::int32_t>>(), a.raw), sum.raw);
  }
};

void recentre(std::int32_t* sums, std::size_t count, std::int32_t x, const std::int32_t* xs, std::int32_t y,
              const std::int32_t* ys) {
  const auto correct = [&](std::size_t i, auto... rest) {
    V sum = V::load(sums + i, rest...) - x * V::load(xs + i, rest...);
    if (y != 0) sum = sum - y * V::load(ys + i, rest...);
    sum.store(sums + i, rest...);
  };
  std::size_t i = 0;
  for (; i + V::lanes <= count; i += V::lanes) correct(i);
  if (i < count) correct(i, count - i);
}

}  // namespace

void add_byte_tiles(ProductKernels& kernels) {
  // Without an instruction for it, each operand takes two registers.
  using Loops = TileLoops<FourProducts, HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL ? rows_at_once : rows_at_once / 2>;
  kernels.bytes.lanes = V::lanes;
  kernels.bytes.panel = Loops::panel;
  kernels.bytes.multiply = Loops::run;
  kernels.recentre = recentre;
}

}  // namespace opkiln::cpu::OPKILN_SIMD
