// 3 x 3 convolutions by Winograd's method. A tile of n x n outputs takes (n + 2)^2 multiplications for each channel and
// filter and not 9 n^2: one matrix product at each point of the transformed tile.
#include "cpu/products/winograd.hpp"

#include <limits>

#include "core/error.hpp"
#include "core/host_memory.hpp"
#include "cpu/products/blocking.hpp"
#include "cpu/products/form.hpp"
#include "cpu/products/kernels.hpp"
#include "cpu/products/results.hpp"
#include "formula/winograd.hpp"
#include "graph/matrices.hpp"

namespace opkiln::cpu {
namespace {

// Tiles that use the weights between two fetches of them. From 30 to 48 measured alike, and 18 slower.
constexpr std::int64_t most_tiles = 7 * rows_at_once;

// Takes the nine taps of a window to every point of a tile.
template <std::size_t Size>
Tensor weight_transform() {
  constexpr auto rows = formula::Winograd<Size>::weights_to_points();
  std::vector<float> both;
  for (const auto& down : rows) {
    for (const auto& across : rows) {
      for (int tap = 0; tap < 9; ++tap) both.push_back(static_cast<float>(down[tap / 3] * across[tap % 3]));
    }
  }
  return Tensor::of(both, {std::ssize(both) / 9, 9});
}

// The weights, [group, filter, channel * tap], as [group, panel, point, channel, filter of the panel].
Value weight_points(Builder& builder, const Value& weights, std::int64_t size, std::int64_t panel) {
  const std::int64_t groups = weights.shape[0];
  const std::int64_t filters = weights.shape[1];
  const std::int64_t depth = weights.shape[2];
  Value padded = weights;
  if (filters % panel != 0) {
    padded = builder.empty(weights.dtype, {groups, round_up(filters, panel), depth});
    builder.store(padded.sliced(1, 0, filters), weights);
    builder.store(padded.sliced(1, filters, padded.shape[1] - filters), 0);
  }
  const std::int64_t panels = padded.shape[1] / panel;
  const Value by_tap = builder.reshape(padded, {groups, panels, panel, depth / 9, 9}).permuted({0, 1, 4, 3, 2});
  return builder.multiply(builder.constant(size == 2 ? weight_transform<2>() : weight_transform<4>()),
                          builder.reshape(by_tap, {groups, panels, 9, depth / 9 * panel}));
}

// A convolution's batch as images, which share their weights, by groups, which do not.
struct Batch {
  std::int64_t images = 1;
  std::int64_t groups = 1;
  std::int64_t image_stride = 0;  // Of b.
  std::int64_t group_stride = 0;
  std::int64_t weight_stride = 0;
};

std::optional<Batch> batch_of(const Product& product) {
  Batch batch;
  std::size_t axis = 0;
  if (axis < product.batch.size() && product.a.operand.strides[axis] == 0) {
    batch.images = product.batch[axis];
    batch.image_stride = product.b.operand.strides[axis++];
  }
  if (axis < product.batch.size()) {
    batch.groups = product.batch[axis];
    batch.weight_stride = product.a.operand.strides[axis];
    batch.group_stride = product.b.operand.strides[axis++];
  }
  return axis == product.batch.size() ? std::optional(batch) : std::nullopt;
}

// In multiplications of a vector, for some tiles that use the weights together.
double cost_at_each_point(std::int64_t tiles, std::int64_t channels, std::int64_t filters, std::int64_t lanes) {
  constexpr std::int64_t transform = 16;  // Of a vector of channels or filters.
  constexpr std::int64_t fetch = 8;       // A vector of weights takes as long as this many tiles do.
  constexpr std::int64_t start = 4;       // And each product this many more.
  const std::int64_t vectors = ceil_div(filters, lanes);
  return static_cast<double>(std::max(tiles, fetch) + start) * static_cast<double>(channels * vectors) +
         static_cast<double>(tiles) * static_cast<double>(transform * (ceil_div(channels, lanes) + vectors));
}

class WinogradKernel : public Kernel {
 public:
  WinogradKernel(const Product& product, const Machine& machine, const Batch& batch, std::int64_t size, Results results,
                 std::unique_ptr<Kernel> direct)
      : product_(product),
        window_(*product.window),
        machine_(machine),
        words_(machine.kernels.products->singles),
        transforms_(machine.kernels.products->winograd[size / 4]),
        results_(std::move(results)),
        direct_(std::move(direct)),
        groups_(batch.groups),
        size_(size),
        points_((size + 2) * (size + 2)),
        channels_(product.depth / 9),
        panels_(ceil_div(product.rows, words_.panel)),
        down_(ceil_div(window_.output[1], size)),
        across_(ceil_div(window_.output[2], size)),
        tiles_(batch.images * down_ * across_),
        weights_(
            view_of(product.a.operand, {groups_, product.rows, product.depth}, {batch.weight_stride}),
            fmt::format("Winograd points for tiles of {} in panels of {}", size, words_.panel),
            [&](Builder& builder, const Value& a) { return weight_points(builder, a, size, words_.panel); }, machine),
        images_(
            Form::in_rows(view_of(product.b.operand, {batch.images, groups_, channels_, element_count(window_.input)},
                                  {batch.image_stride, batch.group_stride}),
                          DType::float32, machine)) {
    share_out();
    // A line more keeps tiles, and points, out of each other's cache sets.
    tile_step_ = round_up(channels_, 16) | 16;
    input_step_ = block_ * tile_step_ | 16;
    output_step_ = block_ * words_.panel | 16;
    inputs_ = workspace_.add(4 * points_ * input_step_);
    outputs_ = workspace_.add(4 * points_ * output_step_);
    for (std::int64_t channel = 0; channel < channels_; ++channel) rows_.push_back(channel * words_.panel);
  }

  void run(Addresses addresses, const Binding* inputs) const override {
    const std::shared_ptr<void> apart = results_.in_output() ? nullptr : allocate_host(4 * product_.size());
    std::byte* const sums = apart ? static_cast<std::byte*>(apart.get()) : results_.output_at(addresses, 0);
    Run run{addresses, weights_.get(addresses, inputs), images_.get(addresses, inputs), reinterpret_cast<float*>(sums)};
    machine_.threads.run(pieces_ * blocks_, 1, [&](std::int64_t task, std::int64_t end) {
      auto* const points = reinterpret_cast<float*>(product_workspace(workspace_.bytes) + inputs_);
      for (; task < end; ++task) {
        const Block block = block_at(task % blocks_);
        const std::int64_t piece = task / blocks_;
        transform_input(run, block, points);
        for (std::int64_t panel = piece * panels_ / pieces_; panel < (piece + 1) * panels_ / pieces_; ++panel)
          multiply(run, block, panel, points);
      }
    });
    if (!run.finite) return direct_->run(addresses, inputs);
    if (!results_.has_epilogue()) return;
    machine_.threads.run(product_.size(), thread_grain, [&](std::int64_t begin, std::int64_t end) {
      results_.finish(addresses, sums + 4 * begin, end - begin, begin, 1, end - begin);
    });
  }

  Explanation::Kernel explain() const override {
    return {.variant = fmt::format("product.winograd{}", size_),
            .launch = fmt::format("blocks: {} of {} tiles, pieces of the filters: {}", blocks_, block_, pieces_)};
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
    std::int64_t group;
    std::int64_t first;  // Among the tiles of all the images.
    std::int64_t tiles;
  };

  static Value view_of(const Operand& operand, Shape shape, const Shape& batch_strides) {
    const Shape strides = joined(batch_strides, {operand.strides.end() - 2, operand.strides.end()});
    return {operand.buffer, operand.dtype, std::move(shape), strides, operand.offset};
  }

  Block block_at(std::int64_t index) const {
    const std::int64_t first = index % (blocks_ / groups_) * block_;
    return {index / (blocks_ / groups_), first, std::min(block_, tiles_ - first)};
  }

  // Calls body(done, image, y, x, tiles) for each run of a block, with its corner in the output.
  template <class Body>
  void for_each_run(const Block& block, const Body& body) const {
    for (std::int64_t done = 0, tiles = 0; done < block.tiles; done += tiles) {
      const std::int64_t line = (block.first + done) / across_;
      const std::int64_t column = (block.first + done) % across_;
      tiles = std::min({block.tiles - done, across_ - column, longest_tile_run});
      body(done, line / down_, line % down_ * size_, column * size_, tiles);
    }
  }

  // Tries the ways to cut the tiles and the filters, for the one whose busiest thread has least to do.
  void share_out() {
    const int threads = machine_.threads.threads_for(groups_ * panels_ * tiles_, rows_at_once);
    double best = std::numeric_limits<double>::infinity();
    for (std::int64_t block = 1; block <= std::min(most_tiles, tiles_); ++block) {
      // Whole rows of tiles make the longest runs.
      if (block % across_ != 0 && across_ <= most_tiles / 2) continue;
      const std::int64_t blocks = groups_ * ceil_div(tiles_, block);
      for (std::int64_t pieces = 1; pieces <= std::min<std::int64_t>(panels_, threads); ++pieces) {
        const double cost =
            rounds_for(blocks * pieces, threads) *
            cost_at_each_point(block, channels_, ceil_div(panels_, pieces) * words_.panel, words_.lanes);
        if (cost >= best) continue;
        best = cost;
        block_ = block;
        blocks_ = blocks;
        pieces_ = pieces;
      }
    }
  }

  void transform_input(const Run& run, const Block& block, float* points) const {
    const Shape& strides = images_.strides();
    auto* const planes =
        const_cast<float*>(reinterpret_cast<const float*>(run.images.get())) + block.group * strides[1];
    for_each_run(block, [&](std::int64_t done, std::int64_t image, std::int64_t y, std::int64_t x, std::int64_t tiles) {
      transforms_.to_points({planes + image * strides[0], strides[2], channels_, window_.input[1], window_.input[2],
                             y - window_.pads[1], x - window_.pads[2], tiles, points + done * tile_step_, input_step_,
                             tile_step_});
    });
  }

  void multiply(Run& run, const Block& block, std::int64_t panel, const float* points) const {
    const std::int64_t filter = panel * words_.panel;
    const std::int64_t filters = std::min(words_.panel, product_.rows - filter);
    const std::int64_t point_words = channels_ * words_.panel;
    const float* const weights =
        reinterpret_cast<const float*>(run.weights.get()) + (block.group * panels_ + panel) * points_ * point_words;
    auto* const products = reinterpret_cast<float*>(product_workspace(workspace_.bytes) + outputs_);
    Tile tile{.rows = static_cast<std::size_t>(block.tiles),
              .columns = static_cast<std::size_t>(round_up(filters, words_.lanes)),
              .depth = static_cast<std::size_t>(channels_),
              .a_step = tile_step_,
              .b_rows = rows_.data(),
              .out_step = words_.panel};
    for (std::int64_t point = 0; point < points_; ++point) {
      tile.a = points + point * input_step_;
      tile.b = weights + point * point_words;
      tile.out = products + point * output_step_;
      words_.multiply(tile);
    }
    for_each_run(block, [&](std::int64_t done, std::int64_t image, std::int64_t y, std::int64_t x, std::int64_t tiles) {
      const std::int64_t batch = image * groups_ + block.group;
      const TileRun out{run.sums + (batch * product_.rows + filter) * product_.columns,
                        product_.columns,
                        filters,
                        window_.output[1],
                        window_.output[2],
                        y,
                        x,
                        tiles,
                        products + done * words_.panel,
                        output_step_,
                        words_.panel};
      if (!transforms_.from_points(out, results_.addend_at(run.addresses, batch, filter, 0))) run.finite = false;
    });
  }

  Product product_;
  Window window_;
  Machine machine_;
  const WordKernels& words_;
  const WinogradKernels& transforms_;
  Results results_;
  std::unique_ptr<Kernel> direct_;
  std::int64_t groups_;
  std::int64_t size_;  // Of a tile's side.
  std::int64_t points_;
  std::int64_t channels_;
  std::int64_t panels_;
  std::int64_t down_;  // Tiles in an image.
  std::int64_t across_;
  std::int64_t tiles_;  // In all the images.
  Form weights_;
  Form images_;
  std::int64_t block_ = 0;  // In tiles.
  std::int64_t blocks_ = 0;
  std::int64_t pieces_ = 1;      // Of the panels. Each transforms the input for itself.
  std::int64_t tile_step_ = 0;   // Of the input's points.
  std::int64_t input_step_ = 0;  // Between points.
  std::int64_t output_step_ = 0;
  std::vector<std::ptrdiff_t> rows_;
  WorkspaceLayout workspace_;
  std::size_t inputs_ = 0;
  std::size_t outputs_ = 0;
};

// The side of a tile with which the convolution is quickest, or 0 for none.
std::int64_t size_for(const Product& product, std::int64_t images, std::int64_t lanes) {
  const Shape& output = product.window->output;
  const auto cost_of = [&](std::int64_t size) {
    const std::int64_t tiles = images * ceil_div(output[1], size) * ceil_div(output[2], size);
    return static_cast<double>((size + 2) * (size + 2)) *
           cost_at_each_point(tiles, product.depth / 9, product.rows, lanes);
  };
  const double direct = static_cast<double>(images * ceil_div(product.columns, lanes)) *
                        static_cast<double>(product.depth * product.rows);
  return std::min(cost_of(2), cost_of(4)) > 0.9 * direct ? 0 : cost_of(2) < cost_of(4) ? 2 : 4;
}

}  // namespace

std::unique_ptr<Kernel> with_winograd(const Product& product, const Machine& machine, std::unique_ptr<Kernel> direct) {
  if (!product.window || product.sums.dtype != DType::float32) return direct;
  const Window& window = *product.window;
  const Shape ones = {1, 1, 1};
  if (window.kernel != Shape{1, 3, 3} || window.strides != ones || window.dilations != ones || window.output[0] != 1 ||
      window.pads[0] != 0)
    return direct;
  const std::optional<Batch> batch = batch_of(product);
  if (!batch) return direct;
  const std::string_view forced = machine.forced_variant;
  const std::int64_t size = forced.starts_with("product.winograd") ? forced.back() - '0'
                            : forced.starts_with("product.")
                                ? 0
                                : size_for(product, batch->images, machine.kernels.products->singles.lanes);
  if (size != 2 && size != 4) return direct;
  Results results(product.sums, joined(product.batch, {product.rows, product.columns}), machine);
  if (results.adds_along_rows()) return direct;
  return std::make_unique<WinogradKernel>(product, machine, *batch, size, std::move(results), std::move(direct));
}

}  // namespace opkiln::cpu
