#pragma once

#include "cpu/simd/vec.hpp"

namespace opkiln::cpu::OPKILN_SIMD {

// Interleaves Count vectors, Count a power of two: each round zips vector i with vector i + Count / 2. With as many
// vectors as lanes, that transposes them.
template <std::size_t Count, class D>
void interleave(D d, hn::Vec<D>* vectors) {
#pragma GCC unroll 4
  for (std::size_t round = 1; round < Count; round *= 2) {
    hn::Vec<D> zipped[Count];
#pragma GCC unroll 8
    for (std::size_t i = 0; i < Count / 2; ++i) {
      zipped[2 * i] = hn::InterleaveWholeLower(d, vectors[i], vectors[i + Count / 2]);
      zipped[2 * i + 1] = hn::InterleaveWholeUpper(d, vectors[i], vectors[i + Count / 2]);
    }
#pragma GCC unroll 16
    for (std::size_t i = 0; i < Count; ++i) vectors[i] = zipped[i];
  }
}

}  // namespace opkiln::cpu::OPKILN_SIMD
