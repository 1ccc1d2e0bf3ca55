#include "cpu/indexed.hpp"

#include <cstring>
#include <limits>

#include "core/error.hpp"
#include "graph/indexing.hpp"

namespace opkiln::cpu {
namespace {

template <class Body>
void with_index_size(std::size_t size, const Body& body) {
  return size == 4 ? body(static_cast<std::int32_t*>(nullptr)) : body(static_cast<std::int64_t*>(nullptr));
}

// Loads table[start + shifts[i]], unless one of them is past `last`. Testing them all first can be vectorised, which
// clamping each as it is loaded cannot.
template <class T, class Index>
bool load_if_inside(const T* table, std::uint64_t last, std::uint64_t start, const Index* shifts, std::int64_t count,
                    T* out) {
  using Offset = std::make_unsigned_t<Index>;
  if (last > static_cast<std::uint64_t>(std::numeric_limits<Index>::max())) return false;
  const auto first = static_cast<Offset>(start);
  Offset signs = 0;
  for (std::int64_t i = 0; i < count; ++i)
    signs |= (first + shifts[i]) | (static_cast<Offset>(last) - first - shifts[i]);
  if (static_cast<Index>(signs) < 0) return false;
#pragma GCC unroll 8
  for (std::int64_t i = 0; i < count; ++i) out[i] = table[first + shifts[i]];
  return true;
}

template <class T, class Index>
void load_displaced(const Operand& operand, const T* buffer, Positions positions, Source displacements, T* out) {
  const T* const table = buffer + operand.bounds->low;
  const auto last = static_cast<std::uint64_t>(operand.bounds->high - operand.bounds->low);
  const std::int64_t stride = operand.strides.back();
  const auto* shifts = static_cast<const Index*>(displacements.data);
  for_each_run(positions.shape, operand.strides, positions.first, positions.count,
               [&](std::int64_t done, std::int64_t offset, std::int64_t run) {
                 const std::uint64_t start = offset + operand.offset - operand.bounds->low;
                 T* const to = out + done;
                 if (displacements.mask != 0) {
                   const Index* const own = shifts + done;
                   if (stride == 0 && run >= 16 && load_if_inside(table, last, start, own, run, to)) return;
                   for (std::int64_t i = 0; i < run; ++i)
                     to[i] = table[std::min<std::uint64_t>(start + i * stride + own[i], last)];
                   return;
                 }
                 const std::uint64_t from = start + *shifts;
                 shifts += displacements.row_step;
                 if (stride == 1 && from <= last && from + run - 1 <= last) {
                   std::memcpy(to, table + from, run * sizeof(T));
                 } else {
                   for (std::int64_t i = 0; i < run; ++i)
                     to[i] = table[std::min<std::uint64_t>(from + i * stride, last)];
                 }
               });
}

}  // namespace

void fill_coordinates(const Operand& operand, Positions positions, void* out) {
  with_index_size(size_of(operand.dtype), [&]<class T>(T*) {
    const auto stride = static_cast<T>(operand.strides.back());
    for_each_run(positions.shape, operand.strides, positions.first, positions.count,
                 [&](std::int64_t done, std::int64_t offset, std::int64_t run) {
                   T* const to = static_cast<T*>(out) + done;
                   T value = static_cast<T>(operand.offset + offset);
                   for (std::int64_t i = 0; i < run; ++i, value += stride) to[i] = value;
                 });
  });
}

void load_displaced(const Operand& operand, const std::byte* buffer, Positions positions, Source displacements,
                    std::size_t index_size, void* out) {
  with_size(size_of(operand.dtype), [&]<class T>(T*) {
    with_index_size(index_size, [&]<class Index>(Index*) {
      load_displaced<T, Index>(operand, reinterpret_cast<const T*>(buffer), positions, displacements,
                               static_cast<T*>(out));
    });
  });
}

void store_strided(const Operand& destination, std::byte* buffer, Positions positions, const void* elements) {
  with_size(size_of(destination.dtype), [&]<class T>(T*) {
    const std::int64_t stride = destination.strides.back();
    for_each_run(positions.shape, destination.strides, positions.first, positions.count,
                 [&](std::int64_t done, std::int64_t offset, std::int64_t run) {
                   T* const to = reinterpret_cast<T*>(buffer) + destination.offset + offset;
                   const T* const from = static_cast<const T*>(elements) + done;
                   if (stride == 1 && run >= 8) {
                     std::memcpy(to, from, run * sizeof(T));
                   } else {
                     for (std::int64_t i = 0; i < run; ++i) to[i * stride] = from[i];
                   }
                 });
  });
}

void check_indices(const Step& step, std::int64_t size, const void* indices, std::size_t index_size, std::size_t count,
                   void* out) {
  with_index_size(index_size, [&]<class From>(From*) {
    with_index_size(size_of(step.dtype), [&]<class To>(To*) {
      const auto* const given = static_cast<const From*>(indices);
      const std::int64_t length = size;  // A copy, which the stores cannot alias.
      std::uint64_t signs = 0;
      To* const to = static_cast<To*>(out);
      for (std::size_t i = 0, end = count; i < end; ++i) {
        const std::uint64_t index = given[i] + (length & (std::int64_t{given[i]} >> 63));
        signs |= index | (length - 1 - index);
        to[i] = static_cast<To>(index);
      }
      if (signs >> 63 == 0) return;
      const From* const bad =
          std::find_if(given, given + count, [&](From index) { return index < -size || index >= size; });
      invalid("{}", bad_index_message(step.name, *bad, size));
    });
  });
}

}  // namespace opkiln::cpu
