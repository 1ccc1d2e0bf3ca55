// An item is an element's key above its position, so items are distinct and sort as plain integers. Where few are kept,
// most elements never become items: they are compared, several at a time, with a bar that enough others have reached.
#include <bit>
#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "core/host_memory.hpp"
#include "cpu/kernel.hpp"
#include "cpu/reader.hpp"

namespace opkiln::cpu {
namespace {

constexpr std::int64_t block = 4096;
// The elements that are passed over together.
constexpr std::int64_t batch = 16;

__extension__ using WideItem = unsigned __int128;

// Sorts the first `kept` items into place. Up to a point, counting beats a sort whose branches cannot be predicted.
template <class Item>
void sort_first(Item* items, std::int64_t count, std::int64_t kept) {
  constexpr std::int64_t most_to_count = 24;
  if (count > most_to_count) {
    if (count > kept + kept / 2) std::nth_element(items, items + kept, items + std::exchange(count, kept));
    return std::sort(items, items + count);
  }
  Item copy[most_to_count];
  std::copy_n(items, count, copy);
  for (std::int64_t i = 0; i < count; ++i)
    items[std::count_if(copy, copy + count, [&](Item other) { return other < copy[i]; })] = copy[i];
}

// Finds the first elements of a row, a block at a time.
template <class T, bool descending>
class Selection {
 public:
  using Key = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  using Item = std::conditional_t<sizeof(T) == 4, std::uint64_t, WideItem>;

  // The items that it needs room for.
  static std::int64_t room(std::int64_t length, std::int64_t kept) {
    return std::min(length, 2 * kept + batch + block);
  }

  Selection(Item* items, std::int64_t kept) : items_(items), kept_(kept) {}

  void add(const T* x, std::int64_t count, std::int64_t position) {
    if (!bar_ && count >= std::max(4 * kept_, 2 * batch)) estimate_bar(x, count);
    if (bar_) {
      add_those_that_reach(*bar_, x, count, position);
    } else {
      for (std::int64_t i = 0; i < count; ++i) items_[count_ + i] = item_of(x[i], position + i);
      count_ += count;
    }
  }

  // Makes room for another block.
  void prune() {
    if (count_ < 2 * kept_ + batch) return;
    std::nth_element(items_, items_ + kept_ - 1, items_ + count_);
    count_ = kept_;
    last_ = items_[kept_ - 1];
    bar_ = value_of(last_);
  }

  void finish() { sort_first(items_, count_, std::min(kept_, count_)); }

 private:
  static constexpr Key sign = Key{1} << (8 * sizeof(Key) - 1);

  static Item item_of(T x, std::int64_t position) {
    Key key = std::bit_cast<Key>(x);
    if constexpr (std::is_floating_point_v<T>) {
      const Key negative = Key{0} - (key / sign);
      key = std::isnan(x) ? ~Key{0} : sign + (((key & ~sign) ^ negative) - negative);
    } else if constexpr (std::is_signed_v<T>) {
      key ^= sign;
    }
    return Item{descending ? ~key : key} << 32 | static_cast<std::uint32_t>(position);
  }

  static T value_of(Item item) {
    const auto key = static_cast<Key>(descending ? ~item >> 32 : item >> 32);
    if (std::is_floating_point_v<T> && key < sign) return std::bit_cast<T>((sign - key) | sign);
    return std::bit_cast<T>(std::is_signed_v<T> ? key ^ sign : key);
  }

  // False if either is NaN.
  static bool precedes(T a, T b) { return descending ? a > b : a < b; }

  // Deals the block into more hands than elements are kept. If `kept_` hands each hold an element that reaches a bar,
  // nothing short of it is wanted.
  void estimate_bar(const T* __restrict x, std::int64_t count) {
    const std::int64_t hands = std::min(round_up(2 * kept_, batch), count);
    T best[block / 2];
    std::copy_n(x, hands, best);
    for (std::int64_t first = hands; first < count; first += hands) {
      for (std::int64_t i = 0, end = std::min(hands, count - first); i < end; ++i)
        best[i] = precedes(x[first + i], best[i]) ? x[first + i] : best[i];
    }
    Item* const spare = items_ + count_;
    for (std::int64_t i = 0; i < hands; ++i) spare[i] = item_of(best[i], i);
    if (kept_ > 1) std::nth_element(spare, spare + kept_ - 1, spare + hands);
    bar_ = value_of(kept_ > 1 ? spare[kept_ - 1] : *std::min_element(spare, spare + hands));
  }

  void add_those_that_reach(T bar, const T* x, std::int64_t count, std::int64_t position) {
    std::uint16_t found[block];
    std::int64_t finds = 0;
    const auto search = [&](std::int64_t first, std::int64_t end) {
      for (std::int64_t i = first; i < end; ++i) {
        found[finds] = static_cast<std::uint16_t>(i);
        finds += precedes(bar, x[i]) ? 0 : 1;
      }
    };
    std::int64_t first = 0;
    for (; first + batch <= count; first += batch) {
      Key all_short = ~Key{0};
#pragma GCC unroll 4  // Unrolled whole, it would not be vectorised.
      for (std::int64_t i = 0; i < batch; ++i) all_short &= precedes(bar, x[first + i]) ? ~Key{0} : 0;
      if (all_short == 0) search(first, first + batch);
    }
    search(first, count);
    std::int64_t held = count_;
    for (std::int64_t i = 0; i < finds; ++i) {
      const Item item = item_of(x[found[i]], position + found[i]);
      items_[held] = item;
      held += item < last_ ? 1 : 0;
    }
    count_ = held;
  }

  Item* items_;
  std::int64_t kept_;
  std::int64_t count_ = 0;
  std::optional<T> bar_;
  Item last_ = ~Item{0};  // No later item is wanted.
};

template <class T, bool descending>
class SortKernel : public Kernel {
  using Select = Selection<T, descending>;
  using Item = typename Select::Item;

 public:
  SortKernel(const Sort& sort, const Machine& machine)
      : program_(sort.elements, machine.kernels, block),
        threads_(machine.threads),
        output_(sort.output),
        rows_(sort.rows()),
        length_(sort.length),
        kept_(sort.kept) {
    const int threads = threads_.threads_for(sort.elements.size(), thread_grain);
    part_ = ceil_div(length_, machine.forced_variant == "sort.parts" ? 3 : std::max<std::int64_t>(threads / rows_, 1));
    parts_ = ceil_div(length_, part_);
    // Keeping an element costs about as much as passing over 64.
    grain_ = ceil_div(thread_grain, part_ + 64 * std::min(kept_, part_));
  }

  void run(Addresses addresses, const Binding* /*inputs*/) const override {
    auto* const out = reinterpret_cast<std::int32_t*>(addresses[output_]);
    const std::int64_t room = Select::room(part_, kept_);
    // A thread keeps its workspace, so large lists come from the pool.
    const bool pooled = parts_ > 1 || room > 4 * block;
    const std::shared_ptr<void> lists = parts_ > 1 ? allocate_host(rows_ * parts_ * room * sizeof(Item)) : nullptr;
    threads_.run(rows_ * parts_, grain_, [&](std::int64_t begin, std::int64_t end) {
      std::byte* const workspace = thread_workspace(program_.workspace_bytes() + (pooled ? 0 : room * sizeof(Item)));
      Reader<T> reader(program_, addresses, workspace);
      if (parts_ > 1) {
        for (std::int64_t task = begin; task < end; ++task) {
          const std::int64_t row = task / parts_;
          select(reader, row, task % parts_ * part_, (row + 1) * length_,
                 static_cast<Item*>(lists.get()) + task * room);
        }
        return;
      }
      const std::shared_ptr<void> own = pooled ? allocate_host(room * sizeof(Item)) : nullptr;
      auto* const items = static_cast<Item*>(pooled ? own.get() : workspace + program_.workspace_bytes());
      for (std::int64_t row = begin; row < end; ++row) {
        select(reader, row, 0, end * length_, items);
        write_positions(items, out + row * kept_);
      }
    });
    for (std::int64_t row = 0; parts_ > 1 && row < rows_; ++row)
      merge_parts(static_cast<Item*>(lists.get()) + row * parts_ * room, room, out + row * kept_);
  }

  Explanation::Kernel explain() const override {
    return {.variant = parts_ > 1 ? "sort.parts" : "sort.rows",
            .launch = fmt::format("threads: {}", threads_.threads_for(rows_ * parts_, grain_))};
  }

 private:
  // Sorts what may be kept of the part of a row from `first` on.
  void select(Reader<T>& reader, std::int64_t row, std::int64_t first, std::int64_t read_end, Item* items) const {
    Select selection(items, kept_);
    for (const std::int64_t end = std::min(first + part_, length_); first < end; first += block) {
      const std::int64_t count = std::min(block, end - first);
      selection.prune();
      selection.add(reader.read(row * length_ + first, count, read_end), count, first);
    }
    selection.finish();
  }

  void write_positions(const Item* items, std::int32_t* out) const {
    for (std::int64_t i = 0; i < kept_; ++i) out[i] = static_cast<std::int32_t>(items[i]);
  }

  // Closes the gaps between a row's sorted parts, and merges them in pairs.
  void merge_parts(Item* items, std::int64_t room, std::int32_t* out) const {
    const std::int64_t run = std::min(kept_, part_);
    const std::int64_t count = (parts_ - 1) * run + std::min(kept_, length_ - (parts_ - 1) * part_);
    for (std::int64_t part = 1; run < room && part < parts_; ++part)
      std::copy(items + part * room, items + part * room + std::min(run, count - part * run), items + part * run);
    const std::shared_ptr<void> memory = allocate_host(count * sizeof(Item));
    auto* merged = static_cast<Item*>(memory.get());
    for (std::int64_t span = run; span < count; span *= 2, std::swap(items, merged)) {
      threads_.run(ceil_div(count, 2 * span), ceil_div(thread_grain, 8 * span),
                   [&](std::int64_t begin, std::int64_t end) {
                     const auto at = [&](std::int64_t index) { return items + std::min(index * span, count); };
                     for (std::int64_t i = 2 * begin; i < 2 * end; i += 2)
                       std::merge(at(i), at(i + 1), at(i + 1), at(i + 2), merged + i * span);
                   });
    }
    write_positions(items, out);
  }

  Program program_;
  ThreadPool& threads_;
  int output_;
  std::int64_t rows_;
  std::int64_t length_;
  std::int64_t kept_;
  std::int64_t part_ = 0;
  std::int64_t parts_ = 0;
  std::int64_t grain_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> compile(const Sort& sort, const Machine& machine) {
  return with_lane(sort.elements.tape.dtype(), [&]<class T>(T*) -> std::unique_ptr<Kernel> {
    if (sort.descending) return std::make_unique<SortKernel<T, true>>(sort, machine);
    return std::make_unique<SortKernel<T, false>>(sort, machine);
  });
}

}  // namespace opkiln::cpu
