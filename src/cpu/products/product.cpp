// Matrix products and convolutions. Each task multiplies some rows of a, where they lie, by blocks of b that stay in
// cache: panels, or the staged taps of a convolution.
#include "core/error.hpp"
#include "core/host_memory.hpp"
#include "cpu/products/blocking.hpp"
#include "cpu/products/bytes.hpp"
#include "cpu/products/stager.hpp"
#include "cpu/products/winograd.hpp"
#include "graph/matrices.hpp"

namespace opkiln::cpu {
namespace {

using Mode = Panels::Mode;

Shape with_batch(const Product& product, std::int64_t rows, std::int64_t columns) {
  return joined(product.batch, {rows, columns});
}

Value view_of_a(const Product& product) {
  return distinct_view(product.a.operand, with_batch(product, product.rows, product.depth), product.batch.size());
}

std::int64_t taps_of(const Product& product) { return product.window ? product.window->taps() : 1; }

Form form_of_a(const Product& product, const Machine& machine) {
  if (is_float(product.sums.dtype)) return Form::in_rows(view_of_a(product), product.sums.dtype, machine);
  const std::int64_t taps = taps_of(product);
  const auto rewrite = [&](Builder& builder, const Value& a) {
    Shape shape = a.shape;
    shape.back() /= taps;
    shape.push_back(taps);
    const Value words = words_of(builder, builder.reshape(a, shape), DType::int8);
    shape.pop_back();
    shape.back() = ceil_div(shape.back(), 4) * taps;
    return builder.reshape(words, shape);
  };
  return {view_of_a(product), fmt::format("signed words by {} taps", taps), rewrite, machine};
}

Form form_of_b(const Product& product, const Machine& machine) {
  const std::int64_t columns = product.window ? element_count(product.window->input) : product.columns;
  const Value view = distinct_view(product.b.operand, with_batch(product, product.depth / taps_of(product), columns),
                                   product.batch.size());
  if (!is_float(product.sums.dtype)) {
    return {view, "unsigned words", [](Builder& builder, const Value& b) { return words_of(builder, b, DType::uint8); },
            machine};
  }
  if (product.window) return Form::in_rows(view, product.sums.dtype, machine);
  // Very few columns would leave most lanes idle, so they are laid out for dot products.
  const bool turns = columns <= 4 && product.rows > columns && product.depth >= 32;
  const auto rewrite = [&](Builder& builder, const Value& b) {
    return turns && b.strides[b.rank() - 2] != 1 ? transposed(builder.map(transposed(b))) : b;
  };
  return {view, turns ? "columns" : "itself", rewrite, machine};
}

Panels::Layout layout_of(const Value& b) {
  return {b.dtype, b.strides[b.rank() - 2], b.shape.back() == 1 ? 1 : b.strides.back()};
}

class ProductKernel : public Kernel {
 public:
  ProductKernel(const Product& product, const Machine& machine)
      : product_(product),
        machine_(machine),
        words_(machine.kernels.products->for_sums(product.sums.dtype)),
        word_(static_cast<std::int64_t>(size_of(product.sums.dtype))),
        a_(form_of_a(product, machine)),
        b_(form_of_b(product, machine)),
        depth_(a_.value().shape.back()),
        blocking_(product, layout_of(b_.value()), depth_, machine),
        results_(product.sums, with_batch(product, product.rows, product.columns), machine) {
    if (product.window) {
      stager_.emplace(*product.window, blocking_.columns, words_, word_);
      offsets_ = stager_->offsets(blocking_.depth_step / taps_of(product));
      block_ = workspace_.add(blocking_.depth_step / taps_of(product) * stager_->channel_step() * word_);
    } else {
      panels_.emplace(layout_of(b_.value()), blocking_.mode, blocking_.depth_step, blocking_.columns, machine.kernels);
      block_ = workspace_.add(panels_->workspace_bytes());
      packed_key_ = fmt::format("{} in panels of {}", b_.key(), words_.panel);
    }
    if (!results_.in_output()) sums_ = workspace_.add(blocking_.rows * blocking_.columns * word_);
    if (is_float(product.sums.dtype)) return;
    zeros_.emplace(product, view_of_a(product), machine);
    column_sums_ = workspace_.add(2 * blocking_.columns * word_);
  }

  void run(Addresses addresses, const Binding* inputs) const override {
    Run run{addresses, a_.get(addresses, inputs)};
    // A thin product reads b just once, and gains nothing from another copy.
    const bool keeps = panels_ && panels_->mode() == Mode::packed && product_.rows > rows_at_once;
    if (DerivedForms* const forms = keeps ? b_.derived_forms(inputs) : nullptr) {
      run.packed = forms->get(packed_key_, [&] { return pack_all(b_.get(addresses, inputs).get()); });
    } else {
      run.b = b_.get(addresses, inputs);
    }
    if (zeros_) run.zeros = zeros_->start(addresses, inputs);
    if (blocking_.parts > 1) run.parts = allocate_host(blocking_.parts * product_.size() * word_);
    machine_.threads.run(blocking_.tasks, blocking_.grain, [&](std::int64_t index, std::int64_t end) {
      std::byte* const workspace = product_workspace(workspace_.bytes);
      for (; index < end; ++index) run_task(run, blocking_.task(index), workspace);
    });
    if (run.parts) add_parts(addresses, static_cast<std::byte*>(run.parts.get()));
  }

  Explanation::Kernel explain() const override {
    const std::string_view mode =
        stager_ ? "windows" : std::array{"packed", "in_place", "dot"}[static_cast<int>(blocking_.mode)];
    return {.variant = fmt::format("product.{}{}", mode, blocking_.parts > 1 ? "+parts" : ""),
            .launch = fmt::format("threads: {}, tasks: {} of {} x {}, depth: {} parts in steps of {}",
                                  machine_.threads.threads_for(blocking_.tasks, blocking_.grain), blocking_.tasks,
                                  blocking_.rows, blocking_.columns, blocking_.parts, blocking_.depth_step)};
  }

 private:
  struct Run {
    Addresses addresses;
    std::shared_ptr<const std::byte> a;
    std::shared_ptr<const std::byte> b = {};
    std::shared_ptr<void> packed = {};  // In place of b: [matrix, panel, depth, column].
    std::shared_ptr<void> parts = {};
    ZeroPoints::Run zeros = {};
  };

  std::int64_t packed_matrix_bytes() const { return round_up(product_.columns, words_.panel) * depth_ * word_; }
  std::int64_t packed_offset(std::int64_t row, std::int64_t column) const {
    return (column * depth_ + row * words_.panel) * word_;
  }

  std::shared_ptr<void> pack_all(const std::byte* b) const {
    const Shape batch(b_.value().shape.begin(), b_.value().shape.end() - 2);
    const std::int64_t panels = ceil_div(product_.columns, words_.panel);
    std::shared_ptr<void> packed = allocate_host(element_count(batch) * packed_matrix_bytes());
    machine_.threads.run(element_count(batch) * panels, 1, [&](std::int64_t index, std::int64_t end) {
      for (; index < end; ++index) {
        const std::byte* const from = matrix_of_b(b, batch, index / panels);
        std::byte* const to = static_cast<std::byte*>(packed.get()) + index / panels * packed_matrix_bytes();
        const std::int64_t column = index % panels * words_.panel;
        Tile tile{.columns = static_cast<std::size_t>(std::min(words_.panel, product_.columns - column))};
        for (std::int64_t row = 0; row < depth_; row += blocking_.depth_step) {
          tile.depth = std::min(blocking_.depth_step, depth_ - row);
          panels_->pack(from, row, column, product_workspace(workspace_.bytes) + block_, tile,
                        to + packed_offset(row, column), depth_ * words_.panel);
        }
      }
    });
    return packed;
  }

  const std::byte* matrix_of_b(const std::byte* b, const Shape& batch, std::int64_t index) const {
    return b + batch_offset(batch, b_.strides(), index) * static_cast<std::int64_t>(size_of(b_.value().dtype));
  }

  // Sets the tile's b to its depth from row `k` on.
  void load(const Run& run, const Blocking::Task& task, const std::byte* matrix, std::int64_t k, std::byte* workspace,
            Tile& tile) const {
    if (run.packed) return panels_->use(matrix + packed_offset(k, task.column), depth_ * words_.panel, tile);
    if (panels_) return panels_->load(matrix, k, task.column, workspace + block_, tile);
    const std::int64_t channel_step = layout_of(b_.value()).row_stride;
    tile.b = stager_->stage({matrix + k / taps_ * channel_step * word_, static_cast<std::int64_t>(tile.depth) / taps_,
                             channel_step, zeros_ ? zeros_->fill(run.zeros, task.batch) : 0},
                            task.column, task.columns, workspace + block_);
    tile.b_rows = offsets_.data();
    tile.panel_step = words_.panel;
  }

  void run_task(const Run& run, const Blocking::Task& task, std::byte* workspace) const {
    const std::int64_t position = (task.batch * product_.rows + task.row) * product_.columns + task.column;
    Tile tile{
        .rows = static_cast<std::size_t>(task.rows),
        .columns = static_cast<std::size_t>(task.columns),
        .a_step = a_.strides()[product_.batch.size()],
        .out_step = run.parts || results_.in_output() ? product_.columns : task.columns,
        .addend = task.part == 0 ? results_.addend_at(run.addresses, task.batch, task.row, task.column) : Source()};
    tile.out = run.parts ? static_cast<std::byte*>(run.parts.get()) + (task.part * product_.size() + position) * word_
               : results_.in_output() ? results_.output_at(run.addresses, position)
                                      : workspace + sums_;
    const std::byte* const a =
        run.a.get() + (batch_offset(product_.batch, a_.strides(), task.batch) + task.row * tile.a_step) * word_;
    const std::byte* const matrix = run.packed ? static_cast<const std::byte*>(run.packed.get()) +
                                                     batch_offset(product_.batch, packed_strides_, task.batch)
                                               : matrix_of_b(run.b.get(), product_.batch, task.batch);
    auto* const column_sums = reinterpret_cast<std::int32_t*>(workspace + column_sums_);
    const bool sums_columns = zeros_ && zeros_->needs_column_sums(run.zeros, task.batch, task.row, task.rows);
    const TileKernel kernel = panels_ ? panels_->kernel() : words_.multiply;
    const std::int64_t first = task.part * blocking_.part_depth;
    for (std::int64_t k = first, end = std::min(first + blocking_.part_depth, depth_); k < end;
         k += blocking_.depth_step) {
      tile.depth = std::min(blocking_.depth_step, end - k);
      tile.a = a + k * word_;
      load(run, task, matrix, k, workspace, tile);
      kernel(tile);
      tile.addend = {tile.out, ~std::size_t{0}, tile.out_step};
      if (!sums_columns) continue;
      kernel({1,
              tile.columns,
              tile.depth,
              zeros_->ones() + k,
              0,
              tile.b,
              tile.b_rows,
              tile.panel_step,
              column_sums,
              0,
              {k > first ? column_sums : nullptr, ~std::size_t{0}, 0}});
    }
    if (zeros_) {
      zeros_->correct(run.zeros, task.batch, task.row, task.column, tile, task.part == 0, column_sums,
                      column_sums + blocking_.columns);
    }
    if (!run.parts)
      results_.finish(run.addresses, static_cast<std::byte*>(tile.out), tile.out_step, position, task.rows,
                      task.columns);
  }

  void add_parts(Addresses addresses, std::byte* parts) const {
    const FormulaKernel add = machine_.kernels.formula("add", product_.sums.dtype);
    const std::int64_t size = product_.size();
    constexpr std::int64_t block = 256;
    machine_.threads.run(ceil_div(size, block), ceil_div(thread_grain / block, blocking_.parts),
                         [&](std::int64_t begin, std::int64_t end) {
                           const std::int64_t first = begin * block;
                           const std::int64_t count = std::min(end * block, size) - first;
                           std::byte* const sums =
                               results_.in_output() ? results_.output_at(addresses, first) : parts + first * word_;
                           for (std::int64_t part = 1; part < blocking_.parts; ++part) {
                             const Source terms[] = {{part == 1 ? parts + first * word_ : sums, ~std::size_t{0}, 0},
                                                     {parts + (part * size + first) * word_, ~std::size_t{0}, 0}};
                             add(terms, {1, static_cast<std::size_t>(count), {sums}});
                           }
                           results_.finish(addresses, sums, count, first, 1, count);
                         });
  }

  Shape strides_of_packed() const {
    Shape strides = dense_strides(Shape(b_.value().shape.begin(), b_.value().shape.end() - 2));
    for (std::size_t axis = 0; axis < strides.size(); ++axis)
      strides[axis] *= b_.value().shape[axis] == 1 ? 0 : packed_matrix_bytes();
    return strides;
  }

  Product product_;
  Machine machine_;
  const WordKernels& words_;
  std::int64_t word_;
  std::int64_t taps_ = taps_of(product_);
  Form a_;
  Form b_;
  std::int64_t depth_;  // In words.
  Blocking blocking_;
  Results results_;
  // One of these gives the blocks of b.
  std::optional<Panels> panels_;
  std::optional<Stager> stager_;
  std::vector<std::ptrdiff_t> offsets_;
  std::string packed_key_;
  Shape packed_strides_ = strides_of_packed();  // In bytes.
  std::optional<ZeroPoints> zeros_;
  WorkspaceLayout workspace_;
  std::size_t block_ = 0;
  std::size_t sums_ = 0;
  std::size_t column_sums_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> compile(const Product& product, const Machine& machine) {
  return with_winograd(product, machine, std::make_unique<ProductKernel>(product, machine));
}

}  // namespace opkiln::cpu
