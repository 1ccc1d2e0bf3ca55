// AMX multiplies tiles of 16 by 16 words, in just the layout that products of bytes have. Edges are left to VNNI.
#include "cpu/products/amx.hpp"

#if defined(__x86_64__) && defined(__linux__)

#include <cpuid.h>
#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace opkiln::cpu {
namespace {

constexpr std::ptrdiff_t side = 16;
constexpr std::ptrdiff_t panel = 4 * side;

TileKernel with_vectors = nullptr;

struct alignas(64) Configuration {
  std::uint8_t palette = 1;
  std::uint8_t reserved[15] = {};
  std::uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  std::uint8_t rows[16] = {side, side, side, side, side, side, side, side};
};
constexpr Configuration configuration;

// Asks on first use, so that a program with no such product is left as it is.
bool is_allowed() {
  constexpr int request_permission = 0x1023;
  constexpr int tile_data = 18;
  static const bool allowed = syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
  return allowed;
}

// Two tiles by two at a time. Rows, columns and depth are whole.
[[gnu::target("amx-tile,amx-int8")]] void multiply_whole(const Tile& tile, std::ptrdiff_t rows, std::ptrdiff_t columns,
                                                         std::ptrdiff_t depth) {
  const std::ptrdiff_t a_step = tile.a_step;
  const std::ptrdiff_t out_step = tile.out_step;
  _tile_loadconfig(&configuration);
  for (std::ptrdiff_t column = 0; column < columns; column += 2 * side) {
    const auto* const b = static_cast<const std::int32_t*>(tile.b) + column / panel * tile.panel_step + column % panel;
    for (std::ptrdiff_t row = 0; row < rows; row += 2 * side) {
      const auto* const a = static_cast<const std::int32_t*>(tile.a) + row * a_step;
      auto* const out = static_cast<std::int32_t*>(tile.out) + row * out_step + column;
      if (tile.addend.data == nullptr) {
        _tile_zero(0);
        _tile_zero(1);
        _tile_zero(2);
        _tile_zero(3);
      } else {
        _tile_loadd(0, out, 4 * out_step);
        _tile_loadd(1, out + side, 4 * out_step);
        _tile_loadd(2, out + side * out_step, 4 * out_step);
        _tile_loadd(3, out + side * out_step + side, 4 * out_step);
      }
      for (std::ptrdiff_t k = 0; k < depth; k += side) {
        _tile_loadd(4, a + k, 4 * a_step);
        _tile_loadd(6, b + k * panel, 4 * panel);
        _tile_dpbsud(0, 4, 6);
        _tile_loadd(7, b + k * panel + side, 4 * panel);
        _tile_dpbsud(1, 4, 7);
        _tile_loadd(5, a + side * a_step + k, 4 * a_step);
        _tile_dpbsud(2, 5, 6);
        _tile_dpbsud(3, 5, 7);
      }
      _tile_stored(0, out, 4 * out_step);
      _tile_stored(1, out + side, 4 * out_step);
      _tile_stored(2, out + side * out_step, 4 * out_step);
      _tile_stored(3, out + side * out_step + side, 4 * out_step);
    }
  }
  _tile_release();
}

// The tile from a row, a column that starts a panel, and a depth on.
Tile rest_of(Tile tile, std::ptrdiff_t row, std::ptrdiff_t column, std::ptrdiff_t k) {
  tile.rows -= row;
  tile.columns -= column;
  tile.depth -= k;
  tile.a = static_cast<const std::int32_t*>(tile.a) + row * tile.a_step + k;
  tile.b = static_cast<const std::int32_t*>(tile.b) + column / panel * tile.panel_step;
  tile.b_rows += k;
  tile.out = static_cast<std::int32_t*>(tile.out) + row * tile.out_step + column;
  if (tile.addend.data != nullptr || k > 0) tile.addend = {tile.out, ~std::size_t{0}, tile.out_step};
  return tile;
}

void multiply_panels(const Tile& tile) {
  const std::ptrdiff_t rows = static_cast<std::ptrdiff_t>(tile.rows) / (2 * side) * (2 * side);
  const std::ptrdiff_t columns = static_cast<std::ptrdiff_t>(tile.columns) / panel * panel;
  const std::ptrdiff_t depth = static_cast<std::ptrdiff_t>(tile.depth) / side * side;
  const bool adds_to_itself = tile.addend.data == nullptr || tile.addend.data == tile.out;
  if (rows * columns * depth == 0 || !adds_to_itself || !is_allowed()) return with_vectors(tile);
  // The instructions do not tell the compiler that they read memory.
  asm volatile("" ::: "memory");
  multiply_whole(tile, rows, columns, depth);
  Tile deeper = rest_of(tile, 0, 0, depth);
  Tile beside = rest_of(tile, 0, columns, 0);
  deeper.rows = beside.rows = rows;
  deeper.columns = columns;
  for (const Tile& rest : {deeper, beside, rest_of(tile, rows, 0, 0)}) {
    if (rest.rows * rest.columns * rest.depth > 0) with_vectors(rest);
  }
}

}  // namespace

void use_amx(ProductKernels& kernels) {
  unsigned int ignored = 0;
  unsigned int features = 0;
  constexpr unsigned int tiles_and_bytes = 3U << 24;
  if (__get_cpuid_count(7, 0, &ignored, &ignored, &ignored, &features) == 0 || (~features & tiles_and_bytes) != 0)
    return;
  with_vectors = kernels.bytes.multiply;
  kernels.bytes.multiply_panels = multiply_panels;
  kernels.bytes.row_unit = 2 * side;
}

}  // namespace opkiln::cpu

#endif
