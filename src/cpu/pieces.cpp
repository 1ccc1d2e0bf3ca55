// The maps of a concatenation, a split or a padding touch neighbouring memory. Each thread runs the same fraction of
// every one before it goes on, and so meets each cache line and page once.
#include <algorithm>

#include "core/error.hpp"
#include "cpu/kernel.hpp"

namespace opkiln::cpu {
namespace {

// Elements of all the pieces together. Starting a piece costs about as much as a thousand of them.
constexpr std::int64_t slice_for_each_piece = 8192;

class PiecesKernel : public Kernel {
 public:
  PiecesKernel(std::span<const Map* const> maps, const Machine& machine)
      : machine_(machine), stream_(should_stream(maps, machine)) {
    std::int64_t total = 0;
    for (const Map* map : maps) {
      const std::int64_t length = map->elements.shape.back();
      const std::int64_t unit = length <= slice_for_each_piece ? length : 1024;
      pieces_.push_back({compile_divisible(*map, machine, stream_), map->elements.size(), unit});
      total += map->elements.size();
    }
    slices_ = ceil_div(total, slice_for_each_piece * std::min<std::int64_t>(std::ssize(maps), 8));
  }

  void run(Addresses addresses, const Binding* /*inputs*/) const override {
    machine_.threads.run(slices_, 1, [&](std::int64_t slice, std::int64_t end) {
      for (; slice < end; ++slice) {
        for (const Piece& piece : pieces_) {
          const std::int64_t first = start_of(piece, slice);
          const std::int64_t last = start_of(piece, slice + 1);
          if (first < last) piece.kernel->run_part(addresses, first, last, {});
        }
      }
      if (stream_) machine_.kernels.finish_streaming();
    });
  }

  Explanation::Kernel explain() const override {
    return {.variant = "map.pieces",
            .launch = fmt::format("threads: {}, slices: {}", machine_.threads.threads_for(slices_, 1), slices_)};
  }

 private:
  struct Piece {
    std::unique_ptr<DivisibleKernel> kernel;
    std::int64_t size;
    std::int64_t unit;  // Slices start at a multiple of it.
  };

  std::int64_t start_of(const Piece& piece, std::int64_t slice) const {
    const double share = static_cast<double>(slice) / static_cast<double>(slices_);
    const auto units = static_cast<std::int64_t>(share * static_cast<double>(ceil_div(piece.size, piece.unit)));
    return std::min(units * piece.unit, piece.size);
  }

  Machine machine_;
  bool stream_;
  std::vector<Piece> pieces_;
  std::int64_t slices_ = 1;
};

// The buffer that a map copies a part of, or -1. Its output is then too small to be that buffer's memory.
int buffer_cut_from(const Map& map, const Machine& machine) {
  const Elements& elements = map.elements;
  if (elements.tape.steps.size() != 1 || elements.operands.empty() || !elements.operands[0].is_plain()) return -1;
  const int from = elements.operands[0].buffer;
  return machine.buffers[map.destination.buffer].bytes < machine.buffers[from].bytes ? from : -1;
}

}  // namespace

std::size_t count_pieces(std::span<const Primitive> primitives, const Machine& machine) {
  const Map* const first = std::get_if<Map>(&primitives[0]);
  if (first == nullptr) return 0;
  const int source = first->is_whole ? buffer_cut_from(*first, machine) : -1;
  const auto is_piece = [&](const Primitive& primitive) {
    const Map* const map = std::get_if<Map>(&primitive);
    if (map == nullptr || transposed_axis(*map)) return false;
    if (first->is_whole) return source >= 0 && map->is_whole && buffer_cut_from(*map, machine) == source;
    const int filled = first->destination.buffer;
    return map->destination.buffer == filled && std::ranges::count(reads_of(primitive), filled) == 0;
  };
  return std::ranges::find_if_not(primitives, is_piece) - primitives.begin();
}

std::unique_ptr<Kernel> compile_pieces(std::span<const Primitive> pieces, const Machine& machine) {
  std::vector<const Map*> maps;
  for (const Primitive& piece : pieces) maps.push_back(&std::get<Map>(piece));
  return std::make_unique<PiecesKernel>(maps, machine);
}

}  // namespace opkiln::cpu
