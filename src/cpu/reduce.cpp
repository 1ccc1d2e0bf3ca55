// A reduction is cut into tiles of outputs and, where those are few, into parts of the folded length. The cuts and the
// order of merging depend only on the shape, so the result does not depend on the number of threads.
#include <bit>
#include <cstring>

#include "core/error.hpp"
#include "core/host_memory.hpp"
#include "cpu/absorb.hpp"
#include "cpu/kernel.hpp"

namespace opkiln::cpu {
namespace {

constexpr std::int64_t block = 4096;
constexpr std::int64_t widest_tile = 1024;
// Rows that a column adds up one after another before the sum joins the tree. It bounds the rounding error.
constexpr std::int64_t longest_chain = 64;
// The states of each part are stored and merged, which has to cost little beside folding it.
constexpr std::int64_t shortest_part = 128;
// Enough tasks for any number of threads.
constexpr std::int64_t wanted_tasks = 256;

// Arrays of a fold's states, laid out one after another in some memory.
struct StateArrays {
  const FoldKernels& fold;
  std::size_t lane_bytes;
  double parameter;
  std::size_t width;  // States in each array.

  std::size_t stride() const { return round_up(width, max_lanes) + max_lanes; }
  std::size_t bytes(std::size_t arrays) const { return arrays * fold.parts * stride() * lane_bytes; }
  States at(std::byte* memory, std::size_t array) const { return {memory + bytes(array), stride()}; }
  States from(States states, std::size_t first) const {
    return {static_cast<std::byte*>(states.data) + first * lane_bytes, states.stride};
  }

  void copy(States to, States source, std::size_t count) const {
    for (std::size_t k = 0; k < fold.parts; ++k) {
      std::memcpy(from(to, k * to.stride).data, from(source, k * source.stride).data, count * lane_bytes);
    }
  }

  // Merges `groups` adjacent runs of `count` states into the first, as a balanced tree.
  void merge_groups(States states, std::size_t groups, std::size_t count) const {
    for (; groups > 1; groups -= groups / 2) {
      fold.merge(states, from(states, (groups - groups / 2) * count), groups / 2 * count, parameter);
    }
  }

  // Has fill(i, states) make `leaves` arrays of `count` states, and merges them as a binary tree into the first array.
  // Needs arrays_for(leaves) of them.
  template <class Fill>
  States merge_tree(std::byte* memory, std::size_t leaves, std::size_t count, const Fill& fill) const {
    std::size_t depth = 0;
    for (std::size_t leaf = 0; leaf < leaves; ++leaf) {
      fill(leaf, at(memory, depth++));
      const std::size_t wanted = leaf + 1 == leaves ? 1 : std::popcount(leaf + 1);
      for (; depth > wanted; --depth) fold.merge(at(memory, depth - 2), at(memory, depth - 1), count, parameter);
    }
    return at(memory, 0);
  }
  static std::size_t arrays_for(std::size_t leaves) { return std::bit_width(leaves) + 1; }
};

// Whether to fold many outputs side by side, in the lanes of a vector: when that is how the elements lie in memory.
bool suits_columns(const Reduce& reduce) {
  const Elements& elements = reduce.elements;
  if (elements.operands.empty()) return false;
  const Shape& strides = elements.operands[0].strides;
  return strides[reduce.kept - 1] == 1 && strides.back() != 1 &&
         elements.shape[reduce.kept - 1] * reduce.length() >= 256;
}

// The elements with the last kept axis moved to the end.
Elements with_columns_last(Elements elements, int kept) {
  const auto rotate = [&](Shape& axes) { std::rotate(axes.begin() + kept - 1, axes.begin() + kept, axes.end()); };
  rotate(elements.shape);
  for (Operand& operand : elements.operands) rotate(operand.strides);
  return elements;
}

// What a reduction's program computes, and for rows the kernel that takes its results.
struct Feed {
  Elements elements;
  RowFolder folder = nullptr;
  bool computes = false;  // Whether the kernel does a step of the tape.
};

Feed feed_of(const Reduce& reduce, const KernelTable& kernels, bool columns) {
  if (columns) return {with_columns_last(reduce.elements, reduce.kept)};
  Elements elements = reduce.elements;
  Tape& tape = elements.tape;
  // Short rows leave lanes idle, so their formulas are better run apart.
  const bool suits = reduce.kept + 1 == std::ssize(elements.shape) && (reduce.length() >= 2 * std::int64_t{max_lanes});
  const RowFolder computing = suits ? absorb_into_fold(tape, reduce.fold.name, kernels) : nullptr;
  if (computing != nullptr) return {std::move(elements), computing, true};
  const RowFolder plain = kernels.fold(reduce.fold.name, tape.dtype()).add_rows;
  tape.steps.push_back(open_step(tape.dtype(), {static_cast<int>(tape.steps.size()) - 1}));
  return {std::move(elements), plain};
}

class ReduceKernel : public DivisibleKernel {
 public:
  // The elements are also written to the buffer `copy`, if there is one.
  ReduceKernel(const Reduce& reduce, const Machine& machine, Feed feed, int copy = -1)
      : machine_(machine),
        columns_(feed.folder == nullptr),
        folder_(feed.folder),
        copy_(copy),
        output_(reduce.output),
        outputs_(reduce.outputs()),
        length_(reduce.length()),
        band_(columns_ ? reduce.elements.shape[reduce.kept - 1] : outputs_),
        tile_(std::min(band_, columns_ ? widest_tile : tile_for_rows(length_))),
        tiles_(outputs_ / band_ * ceil_div(band_, tile_)),
        fold_(machine.kernels.fold(reduce.fold.name, reduce.elements.tape.dtype())),
        states_{fold_, size_of(reduce.elements.tape.dtype()), reduce.fold.parameter, widest_tile},
        program_(std::move(feed.elements), machine.kernels, block),
        epilogue_({{widest_tile}, {{0, reduce.elements.tape.dtype(), 0, {1}}}, reduce.epilogue}, machine.kernels,
                  widest_tile) {
    // Narrow columns are folded several rows at a time, as one wide row.
    if (columns_ && tile_ == band_)
      rows_at_once_ = std::clamp<std::int64_t>(length_ / 8, 1, std::max<std::int64_t>(256 / band_, 1));
    const std::int64_t unit = columns_ ? longest_chain * rows_at_once_ : block;
    const std::int64_t parts =
        std::min({wanted_tasks / tiles_, length_ * tile_ / thread_grain, length_ / shortest_part});
    part_length_ = round_up(ceil_div(std::max<std::int64_t>(length_, 1), std::max<std::int64_t>(parts, 1)), unit);
    parts_ = std::max<std::int64_t>(ceil_div(length_, part_length_), 1);
    grain_ = ceil_div(thread_grain, tile_ * std::max<std::int64_t>(std::min(part_length_, length_), 1) *
                                        (program_.passes() + (columns_ ? 1 : 0)));
    arrays_ = 2 + StateArrays::arrays_for(ceil_div(length_, unit));
  }

  void run(Addresses addresses, const Binding* /*inputs*/) const override {
    const StateArrays saved{fold_, states_.lane_bytes, states_.parameter, static_cast<std::size_t>(tile_)};
    const std::shared_ptr<void> memory = parts_ > 1 ? allocate_host(saved.bytes(tiles_ * parts_)) : nullptr;
    auto* const partials = static_cast<std::byte*>(memory.get());
    machine_.threads.run(tiles_ * parts_, grain_, [&](std::int64_t begin, std::int64_t end) {
      Worker worker(*this, addresses);
      for (std::int64_t task = begin; task < end; ++task) {
        const Tile tile = tile_at(task / parts_);
        const std::int64_t from = task % parts_ * part_length_;
        const States states = worker.fold(tile, from, std::min(from + part_length_, length_));
        parts_ > 1 ? saved.copy(saved.at(partials, task), states, tile.count) : worker.finish(tile, states);
      }
    });
    if (parts_ == 1) return;
    Worker worker(*this, addresses);
    for (std::int64_t index = 0; index < tiles_; ++index) {
      const Tile tile = tile_at(index);
      worker.finish(tile, states_.merge_tree(worker.tree, parts_, tile.count, [&](std::size_t part, States states) {
        saved.copy(states, saved.at(partials, index * parts_ + part), tile.count);
      }));
    }
  }

  void run_part(Addresses addresses, std::int64_t first, std::int64_t end, const Upcoming& upcoming) const override {
    Worker worker(*this, addresses, upcoming);
    for (; first < end; first += widest_tile) {
      const Tile tile{first, std::min(end - first, widest_tile)};
      worker.finish(tile, worker.fold(tile, 0, length_));
    }
  }

  Explanation::Kernel explain() const override {
    return {.variant = columns_ ? "reduce.columns" : "reduce.rows",
            .launch = fmt::format("threads: {}, tiles: {}, outputs in a tile: {}, parts of the length: {}",
                                  machine_.threads.threads_for(tiles_ * parts_, grain_), tiles_, tile_, parts_)};
  }

 private:
  struct Tile {
    std::int64_t first;
    std::int64_t count;
  };

  static std::int64_t tile_for_rows(std::int64_t length) {
    const std::int64_t rows = thread_grain / std::max<std::int64_t>(length, 1);
    return std::clamp<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(rows)), 1, widest_tile);
  }

  Tile tile_at(std::int64_t index) const {
    const std::int64_t in_band = ceil_div(band_, tile_);
    const std::int64_t first = index % in_band * tile_;
    return {index / in_band * band_ + first, std::min(tile_, band_ - first)};
  }

  // One thread's cursors and states.
  struct Worker {
    Worker(const ReduceKernel& kernel, Addresses addresses, const Upcoming& upcoming = {})
        : k(kernel),
          results(thread_workspace(k.states_.bytes(1 + k.arrays_) + k.program_.workspace_bytes() +
                                   k.epilogue_.workspace_bytes())),
          gathered(results + k.states_.bytes(1)),
          tree(results + k.states_.bytes(2)),
          out(addresses[k.output_]),
          copy(k.copy_ >= 0 ? addresses[k.copy_] : nullptr),
          elements(k.program_, addresses, results + k.states_.bytes(1 + k.arrays_), upcoming),
          epilogue(k.epilogue_, &results, results + k.states_.bytes(1 + k.arrays_) + k.program_.workspace_bytes()) {}

    States fold(Tile tile, std::int64_t from, std::int64_t to) {
      if (from < to) return k.columns_ ? fold_columns(tile, from, to) : fold_rows(tile, from, to);
      k.fold_.start(k.states_.at(tree, 0), tile.count, k.states_.parameter);
      return k.states_.at(tree, 0);
    }

    States fold_rows(Tile tile, std::int64_t from, std::int64_t to) {
      const StateArrays& arrays = k.states_;
      const States states = arrays.at(gathered, 0);
      const auto add_rows = [&](std::int64_t position, std::int64_t count, std::int64_t length, States into) {
        elements.fold(k.folder_, position, count, length,
                      copy != nullptr ? copy + position * arrays.lane_bytes : nullptr, into, arrays.parameter);
      };
      if (k.length_ <= block) {
        const auto group = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(block / k.length_)));
        for (std::int64_t row = 0; row < tile.count; row += group) {
          add_rows((tile.first + row) * k.length_, std::min(group, tile.count - row), k.length_,
                   arrays.from(states, row));
        }
        return states;
      }
      for (std::int64_t row = 0; row < tile.count; ++row) {
        const States total =
            arrays.merge_tree(tree, ceil_div(to - from, block), 1, [&](std::int64_t piece, States into) {
              const std::int64_t start = from + piece * block;
              add_rows((tile.first + row) * k.length_ + start, 1, std::min(block, to - start), into);
            });
        arrays.copy(arrays.from(states, row), total, 1);
      }
      return states;
    }

    States fold_columns(Tile tile, std::int64_t from, std::int64_t to) {
      const StateArrays& arrays = k.states_;
      const std::int64_t origin = tile.first / k.band_ * k.length_ * k.band_ + tile.first % k.band_;
      const std::int64_t width = k.rows_at_once_ * tile.count;
      const std::int64_t chain = longest_chain * k.rows_at_once_;
      const States states =
          arrays.merge_tree(tree, ceil_div(to - from, chain), width, [&](std::int64_t piece, States into) {
            k.fold_.start(into, width, arrays.parameter);
            const std::int64_t end = std::min(from + (piece + 1) * chain, to);
            // Several rows can be read at once if they follow each other or are used where they lie.
            const bool in_place = k.program_.is_single_pass() && k.program_.passes() == 0;
            const std::int64_t deepest = in_place                ? std::max<std::int64_t>(block / width, column_streams)
                                         : tile.count == k.band_ ? block / width
                                                                 : 1;
            for (std::int64_t row = from + piece * chain; row < end;) {
              const std::int64_t rows = std::min(k.rows_at_once_, end - row);
              const std::int64_t depth = std::min((end - row) / rows, deepest);
              const void* const data = elements.read(origin + row * k.band_, depth * rows * tile.count);
              k.fold_.add_columns({data, ~std::size_t{0}, rows * k.band_}, depth, rows * tile.count, into,
                                  arrays.parameter);
              row += depth * rows;
            }
          });
      arrays.merge_groups(states, k.rows_at_once_, tile.count);
      return states;
    }

    void finish(Tile tile, States states) {
      k.fold_.finish(states, results, tile.count, k.states_.parameter);
      epilogue.write(0, tile.count, {out + tile.first * size_of(k.epilogue_.elements().tape.dtype())});
    }

    const ReduceKernel& k;
    std::byte* results;
    std::byte* gathered;
    std::byte* tree;
    std::byte* out;
    std::byte* copy;
    Program::Cursor elements;
    Program::Cursor epilogue;
  };

  Machine machine_;
  bool columns_;
  RowFolder folder_;
  int copy_;
  int output_;
  std::int64_t outputs_;
  std::int64_t length_;
  std::int64_t band_;  // Tiles lie within bands of this many outputs.
  std::int64_t tile_;
  std::int64_t tiles_;
  std::int64_t rows_at_once_ = 1;
  std::int64_t part_length_ = 0;
  std::int64_t parts_ = 1;
  std::int64_t grain_ = 1;  // In tasks.
  std::size_t arrays_ = 0;  // Of states, in a worker.
  const FoldKernels& fold_;
  StateArrays states_;
  Program program_;
  Program epilogue_;
};

}  // namespace

std::unique_ptr<DivisibleKernel> compile_divisible(const Reduce& reduce, const Machine& machine) {
  return std::make_unique<ReduceKernel>(reduce, machine, feed_of(reduce, machine.kernels, false));
}

std::unique_ptr<DivisibleKernel> compile_together(const Map& map, const Reduce& reduce, const Machine& machine) {
  const Elements& folded = reduce.elements;
  if (folded.tape.steps.size() != 1 || folded.operands.empty() || folded.operands[0].buffer != map.destination.buffer ||
      map.elements.size() != folded.size() || map.elements.shape.back() != reduce.length())
    return nullptr;
  Reduce both = reduce;
  both.elements = map.elements;
  both.kept = static_cast<int>(map.elements.shape.size()) - 1;
  Feed feed = feed_of(both, machine.kernels, false);
  if (!feed.computes) return nullptr;
  return std::make_unique<ReduceKernel>(both, machine, std::move(feed), map.destination.buffer);
}

std::unique_ptr<Kernel> compile(const Reduce& reduce, const Machine& machine) {
  const std::string_view forced = machine.forced_variant;
  const bool columns = forced == "reduce.columns" || (forced != "reduce.rows" && suits_columns(reduce));
  return std::make_unique<ReduceKernel>(reduce, machine, feed_of(reduce, machine.kernels, columns));
}

}  // namespace opkiln::cpu
