#include "cpu/indexed.hpp"

#include <cstring>

#include "core/error.hpp"
#include "graph/indexing.hpp"

namespace opkiln::cpu {
namespace {

template <class Body>
void with_index_size(std::size_t size, const Body& body) {
  return size == 4 ? body(static_cast<std::int32_t*>(nullptr)) : body(static_cast<std::int64_t*>(nullptr));
}

template <class T, class Index>
void load_displaced(const KernelTable& kernels, const Operand& operand, const T* buffer, Positions positions,
                    const Source& displacements, T* out) {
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
                   if constexpr (sizeof(T) == 4 && sizeof(Index) == 4) {
                     if (run >= 8) return kernels.load_displaced_words(table, last, start, stride, own, run, to);
                   }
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

void load_displaced(const KernelTable& kernels, const Operand& operand, const std::byte* buffer, Positions positions,
                    const Source& displacements, std::size_t index_size, void* out) {
  with_size(size_of(operand.dtype), [&]<class T>(T*) {
    with_index_size(index_size, [&]<class Index>(Index*) {
      load_displaced<T, Index>(kernels, operand, reinterpret_cast<const T*>(buffer), positions, displacements,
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
                   for (std::int64_t i = 0; i < run; ++i) to[i * stride] = from[i];
                 });
  });
}

void check_indices(const KernelTable& kernels, const Step& step, std::int64_t size, const void* indices,
                   std::size_t index_size, std::size_t count, void* out) {
  if (kernels.index_checks[(index_size + size_of(step.dtype)) / 4 - 2](indices, count, size, out)) return;
  with_index_size(index_size, [&]<class Index>(Index*) {
    const auto* const given = static_cast<const Index*>(indices);
    const Index* const bad =
        std::find_if(given, given + count, [&](Index index) { return index < -size || index >= size; });
    invalid("{}", bad_index_message(step.name, *bad, size));
  });
}

}  // namespace opkiln::cpu
