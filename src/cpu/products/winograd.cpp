// 3 x 3 convolutions by Winograd's method. A tile of n x n outputs takes (n + 2)^2 multiplications for each channel and
// filter and not 9 n^2: one matrix product at each point of the transformed tile.
#include "cpu/products/winograd.hpp"

#include "core/error.hpp"
#include "core/host_memory.hpp"
#include "cpu/products/form.hpp"
#include "cpu/products/results.hpp"
#include "cpu/products/stager.hpp"

namespace opkiln::cpu {
namespace {

constexpr std::int64_t filters_at_once = 4 * rows_at_once;
constexpr std::int64_t channels_at_once = 4;

// A window's polynomial at each point of cpu/simd/winograd.cpp, over the product of that point's distances to the rest.
Tensor weight_transform(std::int64_t size) {
  using Row = std::array<double, 3>;
  const auto at = [](double x, double divisor) { return Row{1 / divisor, x / divisor, x * x / divisor}; };
  const std::vector<Row> rows = size == 2
                                    ? std::vector{at(0, 1), at(1, 2), at(-1, 2), Row{0, 0, 1}}
                                    : std::vector{at(0, 4), at(1, -6), at(-1, -6), at(2, 24), at(-2, 24), Row{0, 0, 1}};
  std::vector<float> both;
  for (const Row& down : rows) {
    for (const Row& across : rows) {
      for (int tap = 0; tap < 9; ++tap) both.push_back(static_cast<float>(down[tap / 3] * across[tap % 3]));
    }
  }
  return Tensor::of(both, {std::ssize(both) / 9, 9});
}

// The window whose outputs are the tiles.
Window tiled(Window window, std::int64_t size) {
  for (const int axis : {1, 2}) {
    window.output[axis] = ceil_div(window.output[axis], size);
    window.kernel[axis] = size + 2;
    window.strides[axis] = size;
  }
  return window;
}

Shape with_batch(Shape batch, std::int64_t rows, std::int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

class WinogradKernel : public Kernel {
 public:
  WinogradKernel(const Product& product, const Machine& machine, std::int64_t size, std::unique_ptr<Kernel> direct)
      : product_(product),
        machine_(machine),
        words_(machine.kernels.products->singles),
        transforms_(machine.kernels.products->winograd[size / 4]),
        direct_(std::move(direct)),
        size_(size),
        points_((size + 2) * (size + 2)),
        channels_(product.depth / 9),
        tiles_(tiled(*product.window, size)),
        segment_(Stager::segment_of(tiles_)),
        block_(std::min(round_up(segment_, words_.lanes), getenv("WB")     ? atol(getenv("WB"))
                                                          : segment_ <= 64 ? 64
                                                                           : 32)),
        blocks_in_image_(element_count(tiles_.output) / segment_ * ceil_div(segment_, block_)),
        blocks_(element_count(product.batch) * blocks_in_image_),
        stager_(tiles_, block_, words_, 4),
        taps_(stager_.offsets(1)),
        weights_(
            distinct_view(product.a.operand, with_batch(product.batch, product.rows, product.depth),
                          product.batch.size()),
            fmt::format("Winograd points for tiles of {}", size),
            [&](Builder& builder, const Value& a) {
              Shape shape = a.shape;
              shape[shape.size() - 2] *= channels_;
              shape.back() = 9;
              Axes order = axes_from(0, a.rank());
              std::swap(order.back(), order[order.size() - 2]);
              return builder.multiply(builder.constant(weight_transform(size)),
                                      builder.reshape(a, shape).permuted(order));
            },
            machine),
        images_(Form::in_rows(
            distinct_view(product.b.operand, with_batch(product.batch, channels_, element_count(tiles_.input)),
                          product.batch.size()),
            DType::float32, machine)),
        results_(product.sums, with_batch(product.batch, product.rows, product.columns), machine),
        // A line between points keeps them out of each other's cache sets.
        input_step_(channels_ * block_ + 16),
        output_step_(filters_at_once * block_ + 16),
        // With few blocks, threads first share out their channels and then their filters.
        shares_blocks_(blocks_ < 3 * machine.threads.threads_for(blocks_ * product.rows, 1) &&
                       machine.threads.threads_for(blocks_ * product.rows, 1) > 1),
        staged_(workspace_.add(4 * channels_at_once * stager_.channel_step())),
        inputs_(workspace_.add(shares_blocks_ ? 0 : 4 * points_ * input_step_)),
        outputs_(workspace_.add(4 * points_ * output_step_)) {
    for (std::int64_t channel = 0; channel < channels_; ++channel) rows_.push_back(channel * block_);
  }

  bool is_usable() const { return !results_.adds_along_rows(); }
  std::unique_ptr<Kernel> take_direct() { return std::move(direct_); }

  void run(Addresses addresses, const Binding* inputs) const override {
    const std::shared_ptr<void> apart = results_.in_output() ? nullptr : allocate_host(4 * product_.size());
    std::byte* const sums = apart ? static_cast<std::byte*>(apart.get()) : results_.output_at(addresses, 0);
    Run run{addresses, weights_.get(addresses, inputs), images_.get(addresses, inputs), reinterpret_cast<float*>(sums)};
    shares_blocks_ ? run_shared(run) : run_apart(run);
    if (!run.finite) return direct_->run(addresses, inputs);
    if (!results_.has_epilogue()) return;
    machine_.threads.run(product_.size(), thread_grain, [&](std::int64_t begin, std::int64_t end) {
      results_.finish(addresses, sums + 4 * begin, end - begin, begin, 1, end - begin);
    });
  }

  Explanation::Kernel explain() const override {
    return {.variant = fmt::format("product.winograd{}", size_),
            .launch = fmt::format("blocks: {} of {} tiles{}", blocks_, block_,
                                  shares_blocks_ ? ", shared by the threads" : "")};
  }

 private:
  struct Run {
    Addresses addresses;
    std::shared_ptr<const std::byte> weights;
    std::shared_ptr<const std::byte> images;
    float* sums;
    std::atomic<bool> finite = true;
  };

  struct Block {
    std::int64_t batch;
    std::int64_t first;
    std::int64_t tiles;
  };

  Block block_at(std::int64_t index) const {
    const std::int64_t in_segment = ceil_div(segment_, block_);
    const std::int64_t within = index % in_segment * block_;
    return {index / blocks_in_image_, index % blocks_in_image_ / in_segment * segment_ + within,
            std::min(block_, segment_ - within)};
  }

  void run_apart(Run& run) const {
    machine_.threads.run(blocks_, 1, [&](std::int64_t index, std::int64_t end) {
      for (; index < end; ++index) {
        auto* const points = reinterpret_cast<float*>(product_workspace(workspace_.bytes) + inputs_);
        transform_input(run, block_at(index), 0, channels_, points);
        multiply(run, block_at(index), 0, product_.rows, points);
      }
    });
  }

  void run_shared(Run& run) const {
    const std::shared_ptr<void> memory = allocate_host(4 * blocks_ * points_ * input_step_);
    // Calls body(block, first, end, points) on ranges that cover `count` items of each block, in multiples of `unit`.
    const auto share = [&](std::int64_t count, std::int64_t unit, const auto& body) {
      const std::int64_t units = ceil_div(count, unit);
      machine_.threads.run(blocks_ * units, 1, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t index = begin / units; index * units < end; ++index) {
          body(block_at(index), std::max<std::int64_t>(begin - index * units, 0) * unit,
               std::min((end - index * units) * unit, count),
               static_cast<float*>(memory.get()) + index * points_ * input_step_);
        }
      });
    };
    share(channels_, channels_at_once, [&](const auto&... range) { transform_input(run, range...); });
    share(product_.rows, rows_at_once, [&](const auto&... range) { multiply(run, range...); });
  }

  void transform_input(const Run& run, const Block& block, std::int64_t channel, std::int64_t end,
                       float* points) const {
    const std::int64_t step = images_.strides()[product_.batch.size()];
    const std::byte* const image = run.images.get() + 4 * batch_offset(product_.batch, images_.strides(), block.batch);
    for (; channel < end; channel += channels_at_once) {
      const std::int64_t count = std::min(channels_at_once, end - channel);
      const std::byte* const staged = stager_.stage({image + 4 * channel * step, count, step, 0}, block.first,
                                                    block.tiles, product_workspace(workspace_.bytes) + staged_);
      transforms_.transform_input(reinterpret_cast<const float*>(staged), taps_.data(), stager_.channel_step(),
                                  {points + channel * block_, input_step_, block_, count, block.tiles});
    }
  }

  void multiply(Run& run, const Block& block, std::int64_t filter, std::int64_t end, const float* points) const {
    const Shape& output = product_.window->output;
    std::array<TileRun, most_winograd_tiles> runs;
    std::size_t count = 0;
    for (std::int64_t done = 0, length = 0; done < block.tiles; done += length) {
      const std::int64_t y = (block.first + done) / tiles_.output[2] * size_;
      const std::int64_t x = (block.first + done) % tiles_.output[2] * size_;
      length = std::min(block.tiles - done, ceil_div(output[2] - x, size_));
      runs[count++] = {done, y * output[2] + x, std::min(size_, output[1] - y),
                       std::min(length * size_, output[2] - x)};
    }
    const auto* const weights = reinterpret_cast<const float*>(run.weights.get()) +
                                batch_offset(product_.batch, weights_.strides(), block.batch);
    auto* const products = reinterpret_cast<float*>(product_workspace(workspace_.bytes) + outputs_);
    for (; filter < end; filter += filters_at_once) {
      const std::int64_t filters = std::min(filters_at_once, end - filter);
      // The lanes past the last tile hold zeros, and whole vectors are quicker.
      Tile tile{.rows = static_cast<std::size_t>(filters),
                .columns = static_cast<std::size_t>(round_up(block.tiles, words_.lanes)),
                .depth = static_cast<std::size_t>(channels_),
                .a_step = channels_,
                .b_rows = rows_.data(),
                .panel_step = words_.panel,
                .out_step = block_};
      for (std::int64_t point = 0; point < points_; ++point) {
        tile.a = weights + (point * product_.rows + filter) * channels_;
        tile.b = points + point * input_step_;
        tile.out = products + point * output_step_;
        words_.multiply(tile);
      }
      if (!transforms_.transform_output(
              {products, output_step_, block_, filters, block.tiles}, std::span(runs).first(count),
              results_.addend_at(run.addresses, block.batch, filter, 0),
              run.sums + (block.batch * product_.rows + filter) * product_.columns, output[2], product_.columns))
        run.finite = false;
    }
  }

  Product product_;
  Machine machine_;
  const WordKernels& words_;
  const WinogradKernels& transforms_;
  std::unique_ptr<Kernel> direct_;
  std::int64_t size_;  // Of a tile's side.
  std::int64_t points_;
  std::int64_t channels_;
  Window tiles_;
  std::int64_t segment_;
  std::int64_t block_;  // In tiles.
  std::int64_t blocks_in_image_;
  std::int64_t blocks_;
  Stager stager_;
  std::vector<std::ptrdiff_t> taps_;
  Form weights_;  // [batch..., point, filter * channel]
  Form images_;
  Results results_;
  std::int64_t input_step_;  // Between points.
  std::int64_t output_step_;
  bool shares_blocks_;
  std::vector<std::ptrdiff_t> rows_;
  WorkspaceLayout workspace_;
  std::size_t staged_;
  std::size_t inputs_;
  std::size_t outputs_;
};

// The side of a tile with which the convolution is quickest, or 0 for none.
std::int64_t size_for(const Product& product, const Machine& machine) {
  const Window& window = *product.window;
  const std::int64_t lanes = machine.kernels.products->singles.lanes;
  const std::int64_t channels = product.depth / 9;
  // In multiplications of a vector, for each channel and filter.
  const auto cost_of = [&](std::int64_t size) {
    const auto vectors = static_cast<double>(ceil_div(element_count(tiled(window, size).output), lanes));
    constexpr double transform = 14;  // For each point of a channel or a filter.
    constexpr double fetch = 0.6;     // A weight's.
    const double share = 1 / static_cast<double>(channels) + 1 / static_cast<double>(product.rows);
    return static_cast<double>((size + 2) * (size + 2)) * (vectors * (1 + transform * share) + fetch);
  };
  const auto direct = static_cast<double>(9 * ceil_div(product.columns, lanes));
  return std::min(cost_of(2), cost_of(4)) > 0.9 * direct ? 0 : cost_of(2) < cost_of(4) ? 2 : 4;
}

}  // namespace

std::unique_ptr<Kernel> with_winograd(const Product& product, const Machine& machine, std::unique_ptr<Kernel> direct) {
  if (!product.window || product.sums.dtype != DType::float32) return direct;
  const Window& window = *product.window;
  const Shape ones = {1, 1, 1};
  if (window.kernel != Shape{1, 3, 3} || window.strides != ones || window.dilations != ones || window.output[0] != 1)
    return direct;
  const std::string_view forced = machine.forced_variant;
  const std::int64_t size = forced.starts_with("product.winograd") ? forced.back() - '0'
                            : forced.starts_with("product.")       ? 0
                                                                   : size_for(product, machine);
  if (size != 2 && size != 4) return direct;
  auto kernel = std::make_unique<WinogradKernel>(product, machine, size, std::move(direct));
  return kernel->is_usable() ? std::move(kernel) : kernel->take_direct();
}

}  // namespace opkiln::cpu
