// Attention, a block of keys at a time. Each query keeps its largest score so far, and its sums relative to that.
#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "cpu/absorb.hpp"
#include "cpu/indexed.hpp"
#include "cpu/products/panels.hpp"

namespace opkiln::cpu {
namespace {

using Mode = Panels::Mode;

constexpr std::size_t varying = ~std::size_t{0};
// Queries whose scores are in cache together.
constexpr std::int64_t rows_in_cache = 4 * rows_at_once;
constexpr std::int64_t most_rows = 16 * rows_in_cache;
// A block of k and one of v take half of the smallest L2 cache.
constexpr std::int64_t block_words = 64 << 10;

// Heads that share their keys and values are taken together, as more rows.
std::int64_t heads_that_share(const Attention& attention) {
  std::int64_t heads = 1;
  for (std::size_t axis = attention.batch.size(); axis-- > 0; heads *= attention.batch[axis]) {
    if (attention.batch[axis] > 1 && (attention.k.strides[axis] != 0 || attention.v.strides[axis] != 0)) break;
  }
  return heads;
}

RowFolder exponentials_and_sum(const KernelTable& kernels) {
  Values operands;
  Tape tape = record(formula_of("exp_below", {Value{.buffer = 0}, Value{.buffer = 1}}), operands);
  return absorb_into_fold(tape, "sum", kernels);
}

class AttentionKernel : public Kernel {
 public:
  AttentionKernel(const Attention& attention, const Machine& machine)
      : a_(attention),
        machine_(machine),
        kernels_(machine.kernels),
        shared_(heads_that_share(attention)),
        rows_(shared_ * a_.queries),
        groups_(element_count(a_.batch) / shared_),
        few_(machine.forced_variant == "attention.dot" || (machine.forced_variant != "attention.packed" && rows_ <= 8)),
        block_(std::min(round_up(a_.keys, 64),
                        std::clamp<std::int64_t>(
                            (few_ ? block_words / 4 : block_words) / (a_.depth + a_.value_depth) / 64 * 64, 64, 512))),
        keys_({a_.k.dtype, 1, row_stride_of(a_.k.strides)}, few_ ? Mode::dot : Mode::packed, a_.depth, block_,
              kernels_),
        values_({a_.v.dtype, row_stride_of(a_.v.strides), 1}, few_ ? Mode::in_place : Mode::packed, block_,
                a_.value_depth, kernels_),
        largest_(kernels_.fold("any_maximum", DType::float32).add_rows),
        weigh_(exponentials_and_sum(kernels_)),
        exp_below_(kernels_.formula("exp_below", DType::float32)),
        multiply_(kernels_.formula("multiply", DType::float32)),
        widen_(a_.q.dtype == DType::float32 ? nullptr : kernels_.convert(a_.q.dtype, DType::float32)),
        narrow_(a_.destination.dtype == DType::float32 ? nullptr
                                                       : kernels_.convert(DType::float32, a_.destination.dtype)) {
    if (a_.adjusted) {
      const Operand in_place{a_.scores, DType::float32, 0, dense_strides(a_.adjusted->shape)};
      adjust_ = compile_divisible(Map{*a_.adjusted, in_place}, machine, false);
    }
    const std::int64_t work = a_.keys * (a_.depth + a_.value_depth);
    const std::int64_t threads =
        machine.threads.threads_for(groups_ * std::max<std::int64_t>(rows_, 8), ceil_div(8 * thread_grain, work));
    const std::int64_t pieces =
        std::max(ceil_div(rows_, most_rows), groups_ % threads == 0 ? 1 : ceil_div(4 * threads, groups_));
    task_rows_ = std::min(round_up(ceil_div(rows_, pieces), rows_in_cache), rows_);
    pieces_ = ceil_div(rows_, task_rows_);
    grain_ = threads == 1 ? groups_ * pieces_ : 1;
    keys_at_ = workspace_.add(keys_.workspace_bytes());
    values_at_ = workspace_.add(values_.workspace_bytes());
    queries_at_ = workspace_.add(4 * task_rows_ * a_.depth);
    sums_at_ = workspace_.add(4 * task_rows_ * a_.value_depth);
    tops_at_ = workspace_.add(4 * task_rows_);
    totals_at_ = workspace_.add(4 * task_rows_);
    scores_at_ = workspace_.add(4 * rows_in_cache * (block_ + max_lanes));
  }

  void run(Addresses addresses, const Binding* /*inputs*/) const override {
    machine_.threads.run(groups_ * pieces_, grain_, [&](std::int64_t task, std::int64_t end) {
      for (; task < end; ++task) {
        // Under a causal mask the last queries have most to do, so they go first.
        const std::int64_t row = (pieces_ - 1 - task % pieces_) * task_rows_;
        Worker{*this, addresses, product_workspace(workspace_.bytes), task / pieces_ * rows_ + row,
               std::min(task_rows_, rows_ - row)}
            .run();
      }
    });
  }

  Explanation::Kernel explain() const override {
    return {
        .variant = few_ ? "attention.dot" : "attention.packed",
        .launch = fmt::format("threads: {}, tasks: {} of {} queries, keys in a block: {}, bytes for each thread: {}",
                              machine_.threads.threads_for(groups_ * pieces_, grain_), groups_ * pieces_, task_rows_,
                              block_, workspace_.bytes)};
  }

 private:
  // A number for each of some rows, as formulas take it.
  struct Repeated {
    alignas(64) float lanes[rows_in_cache][max_lanes];

    void set(std::int64_t row, float value) { std::ranges::fill(lanes[row], value); }
    Source source() const { return {lanes, 0, max_lanes}; }
  };

  // Some consecutive queries, counted over the whole batch, that have the same keys.
  struct Worker {
    const AttentionKernel& k;
    Addresses addresses;
    std::byte* workspace;
    std::int64_t first;
    std::int64_t rows;

    const Attention& a = k.a_;
    float* queries = reinterpret_cast<float*>(workspace + k.queries_at_);
    float* sums = reinterpret_cast<float*>(workspace + k.sums_at_);
    float* tops = reinterpret_cast<float*>(workspace + k.tops_at_);
    float* totals = reinterpret_cast<float*>(workspace + k.totals_at_);
    float* scores = reinterpret_cast<float*>(workspace + k.scores_at_);

    std::byte* address(const Operand& operand, std::int64_t head, std::int64_t row) const {
      const std::int64_t offset =
          operand.offset + batch_offset(a.batch, operand.strides, head) + row * row_stride_of(operand.strides);
      return addresses[operand.buffer] + offset * static_cast<std::int64_t>(size_of(operand.dtype));
    }

    // Calls body(row, count, address) for runs of the queries that are in one head.
    template <class Body>
    void for_each_head(const Operand& operand, const Body& body) const {
      for (std::int64_t row = 0, count = 0; row < rows; row += count) {
        const std::int64_t query = (first + row) % a.queries;
        count = std::min({rows - row, a.queries - query, rows_in_cache});
        body(row, static_cast<std::size_t>(count), address(operand, (first + row) / a.queries, query));
      }
    }

    // How many keys the last or any other of some rows sees.
    std::int64_t seen_by(std::int64_t row, std::int64_t count) const {
      const std::int64_t last = std::min((first + row) % a.queries + count, a.queries) - 1;
      return a.diagonal ? std::min(last + *a.diagonal + 1, a.keys) : a.keys;
    }

    // Rows that lie apart, as one head's do among all the heads', are too short for the hardware to fetch ahead.
    static void prefetch(const Operand& operand, const std::byte* first_row, std::int64_t count, std::int64_t length) {
      const auto size = static_cast<std::int64_t>(size_of(operand.dtype));
      for (std::int64_t row = 0; row_stride_of(operand.strides) > length && row < count; ++row) {
        for (std::int64_t byte = 0; byte < length * size; byte += 64)
          cpu::prefetch(first_row, row * row_stride_of(operand.strides) * size + byte);
      }
    }

    void run() const {
      for_each_head(
          a.q, [&](std::int64_t, std::int64_t count, const std::byte* from) { prefetch(a.q, from, count, a.depth); });
      load_queries();
      // A finite top makes every weight of a fully masked row 0.
      std::fill_n(tops, rows, std::numeric_limits<float>::lowest());
      std::fill_n(totals, rows, 0);
      const std::byte* const all_keys = address(a.k, first / a.queries, 0);
      const std::byte* const all_values = address(a.v, first / a.queries, 0);
      for (std::int64_t key = 0, end = seen_by(0, rows); key < end; key += k.block_) {
        const auto count = static_cast<std::size_t>(std::min(k.block_, end - key));
        Tile scoring{.columns = count, .depth = static_cast<std::size_t>(a.depth), .a_step = a.depth, .out = scores};
        Tile summing{
            .columns = static_cast<std::size_t>(a.value_depth), .depth = count, .a = scores, .out_step = a.value_depth};
        prefetch(a.k, address(a.k, first / a.queries, key), count, a.depth);
        prefetch(a.v, address(a.v, first / a.queries, key), count, a.value_depth);
        k.keys_.load(all_keys, 0, key, workspace + k.keys_at_, scoring);
        k.values_.load(all_values, key, 0, workspace + k.values_at_, summing);
        for (std::int64_t row = 0; row < rows; row += rows_in_cache) {
          const std::int64_t height = std::min(rows_in_cache, rows - row);
          const std::int64_t width = std::min(k.block_, seen_by(row, height) - key);
          if (width <= 0) continue;
          scoring.rows = summing.rows = height;
          scoring.columns = summing.depth = width;
          scoring.out_step = summing.a_step = width;
          scoring.a = queries + row * a.depth;
          k.keys_.kernel()(scoring);
          mask(row, height, key, width);
          weigh(row, height, key, width);
          summing.out = sums + row * a.value_depth;
          summing.addend = {key > 0 ? summing.out : nullptr, varying, a.value_depth};
          k.values_.kernel()(summing);
        }
      }
      store_results();
    }

    void load_queries() const {
      Repeated scale;
      scale.set(0, static_cast<float>(a.scale));
      for_each_head(a.q, [&](std::int64_t row, std::size_t count, const std::byte* from) {
        const Pass pass{count, static_cast<std::size_t>(a.depth), {queries + row * a.depth, a.depth}};
        Source factors[] = {{from, varying, row_stride_of(a.q.strides)}, {scale.lanes, 0, 0}};
        if (k.widen_ != nullptr) {
          k.widen_(factors, pass);
          factors[0] = {pass.out.data, varying, a.depth};
        }
        k.multiply_(factors, pass);
      });
    }

    void mask(std::int64_t row, std::int64_t height, std::int64_t key, std::int64_t width) const {
      if (k.adjust_) {
        run_on(*k.adjust_, k.machine_, addresses,
               {a.scores, 4, reinterpret_cast<std::byte*>(scores), width, (first + row) * a.keys + key, a.keys, height,
                width});
      }
      for (std::int64_t i = 0; a.diagonal && i < height; ++i) {
        const std::int64_t seen = std::clamp<std::int64_t>(seen_by(row + i, 1) - key, 0, width);
        std::fill(scores + i * width + seen, scores + (i + 1) * width, -std::numeric_limits<float>::infinity());
      }
    }

    // Turns the scores into weights relative to each row's new top, and brings its earlier sums to that too.
    void weigh(std::int64_t row, std::int64_t height, std::int64_t key, std::int64_t width) const {
      const auto count = static_cast<std::size_t>(height);
      const Pass pass{count, static_cast<std::size_t>(width), {scores, width}};
      alignas(64) float largest[rows_in_cache + max_lanes];
      alignas(64) float added[rows_in_cache + max_lanes];
      alignas(64) float shrink[rows_in_cache];
      Repeated repeated;
      const Source arguments[] = {{scores, varying, width}, repeated.source()};
      k.largest_(arguments, pass, {largest, 0}, 0);
      for (std::int64_t i = 0; i < height; ++i)
        repeated.set(i, largest[i] = largest[i] > tops[row + i] ? largest[i] : tops[row + i]);
      if (width >= static_cast<std::int64_t>(max_lanes)) {
        k.weigh_(arguments, pass, {added, 0}, 0);
      } else {
        k.exp_below_(arguments, pass);
        for (std::int64_t i = 0; i < height; ++i)
          added[i] = std::accumulate(scores + i * width, scores + (i + 1) * width, 0.0F);
      }
      const Source both_tops[] = {{tops + row, varying, 0}, {largest, varying, 0}};
      k.exp_below_(both_tops, {1, count, {shrink}});
      for (std::int64_t i = 0; i < height; ++i) {
        tops[row + i] = largest[i];
        totals[row + i] = totals[row + i] * shrink[i] + added[i];
        repeated.set(i, shrink[i]);
      }
      if (key > 0) scale_sums(row, count, repeated, {sums + row * a.value_depth, a.value_depth});
    }

    void scale_sums(std::int64_t row, std::size_t count, const Repeated& by, const Destination& to) const {
      const Source factors[] = {{sums + row * a.value_depth, varying, a.value_depth}, by.source()};
      k.multiply_(factors, {count, static_cast<std::size_t>(a.value_depth), to});
    }

    void store_results() const {
      for_each_head(a.destination, [&](std::int64_t row, std::size_t count, std::byte* out) {
        Repeated inverses;
        for (std::size_t i = 0; i < count; ++i) inverses.set(i, totals[row + i] == 0 ? 1 : 1 / totals[row + i]);
        const Destination to{out, row_stride_of(a.destination.strides)};
        if (k.narrow_ == nullptr) return scale_sums(row, count, inverses, to);
        const Source scaled{sums + row * a.value_depth, varying, a.value_depth};
        scale_sums(row, count, inverses, {sums + row * a.value_depth, a.value_depth});
        k.narrow_(&scaled, {count, static_cast<std::size_t>(a.value_depth), to});
      });
    }
  };

  Attention a_;
  Machine machine_;
  const KernelTable& kernels_;
  std::int64_t shared_;
  std::int64_t rows_;  // In a group of heads.
  std::int64_t groups_;
  bool few_;
  std::int64_t block_;
  Panels keys_;
  Panels values_;
  RowFolder largest_;
  RowFolder weigh_;
  FormulaKernel exp_below_;
  FormulaKernel multiply_;
  FormulaKernel widen_;
  FormulaKernel narrow_;
  std::unique_ptr<DivisibleKernel> adjust_;
  std::int64_t task_rows_ = 0;
  std::int64_t pieces_ = 0;  // Of a group.
  std::int64_t grain_ = 1;
  WorkspaceLayout workspace_;
  std::size_t keys_at_ = 0;
  std::size_t values_at_ = 0;
  std::size_t queries_at_ = 0;
  std::size_t sums_at_ = 0;
  std::size_t tops_at_ = 0;
  std::size_t totals_at_ = 0;
  std::size_t scores_at_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> compile(const Attention& attention, const Machine& machine) {
  return std::make_unique<AttentionKernel>(attention, machine);
}

}  // namespace opkiln::cpu
