// Pools and depthwise convolutions: each plane's staged taps are a matrix, with a product of one row.
#include <bit>

#include "core/error.hpp"
#include "cpu/products/form.hpp"
#include "cpu/products/planes.hpp"
#include "cpu/products/results.hpp"
#include "cpu/products/stager.hpp"

namespace opkiln::cpu {
namespace {

// The staged words of a task, which then stay in L1.
constexpr std::int64_t staged_words = 6144;

std::int64_t block_for(const Window& window, const WordKernels& words) {
  const std::int64_t segment = Stager::segment_of(window);
  const std::int64_t copies = Stager(window, std::min<std::int64_t>(segment, 1024), words, 4).channel_step();
  const std::int64_t fitting = std::max(staged_words * std::min<std::int64_t>(segment, 1024) / copies, 4 * words.panel);
  const std::int64_t even = ceil_div(segment, ceil_div(segment, fitting));
  // Whole rows are staged, so a block might as well use them.
  return std::min(round_up(even, segment > window.output[2] ? window.output[2] : words.panel), segment);
}

class SlidingKernel : public Kernel {
 public:
  SlidingKernel(const Sliding& sliding, const Machine& machine)
      : machine_(machine),
        words_(machine.kernels.products->singles),
        kernel_(sliding.fold == "sum" ? words_.multiply : machine.kernels.products->maximum),
        fill_(sliding.fold == "sum" ? 0 : std::bit_cast<std::uint32_t>(-std::numeric_limits<float>::infinity())),
        batch_(sliding.batch),
        channels_(sliding.channels),
        inputs_(element_count(sliding.window.input)),
        outputs_(element_count(sliding.window.output)),
        taps_(sliding.window.taps()),
        segment_(Stager::segment_of(sliding.window)),
        block_(block_for(sliding.window, words_)),
        stager_(sliding.window, block_, words_, 4),
        offsets_(stager_.offsets(1)),
        group_(std::clamp<std::int64_t>(staged_words / stager_.channel_step(), 1, channels_)),
        input_(flat(sliding.input, batch_ * channels_ * inputs_)),
        results_(sliding.sums, {batch_, channels_, outputs_}, machine),
        blocks_(outputs_ / segment_ * ceil_div(segment_, block_)),
        tasks_(batch_ * ceil_div(channels_, group_) * blocks_),
        grain_(ceil_div(2 * thread_grain, group_ * block_ * taps_)),
        staged_(workspace_.add(4 * group_ * stager_.channel_step())),
        sums_(workspace_.add(4 * group_ * block_)) {
    if (sliding.weights) weights_.emplace(flat(*sliding.weights, channels_ * taps_));
    if (!weights_) ones_.assign(taps_, 1);
  }

  void run(Addresses addresses, const Binding* inputs) const override {
    const auto input = input_.get(addresses, inputs);
    const auto weights = weights_ ? weights_->get(addresses, inputs) : nullptr;
    machine_.threads.run(tasks_, grain_, [&](std::int64_t task, std::int64_t end) {
      std::byte* const workspace = product_workspace(workspace_.bytes);
      for (; task < end; ++task) run_task(task, addresses, input.get(), weights.get(), workspace);
    });
  }

  Explanation::Kernel explain() const override {
    return {.variant = "sliding.staged",
            .launch = fmt::format("threads: {}, blocks of {} outputs in {} planes",
                                  machine_.threads.threads_for(tasks_, grain_), block_, group_)};
  }

 private:
  Form flat(const Operand& operand, std::int64_t size) const {
    return Form::in_rows({operand.buffer, operand.dtype, {size}, {1}, operand.offset}, DType::float32, machine_);
  }

  void run_task(std::int64_t task, Addresses addresses, const std::byte* input, const std::byte* weights,
                std::byte* workspace) const {
    const std::int64_t groups = ceil_div(channels_, group_);
    const std::int64_t in_segment = ceil_div(segment_, block_);
    const std::int64_t image = task / blocks_ / groups;
    const std::int64_t channel = task / blocks_ % groups * group_;
    const std::int64_t within = task % in_segment * block_;
    const std::int64_t first = task % blocks_ / in_segment * segment_ + within;
    const std::int64_t count = std::min(block_, segment_ - within);
    const std::int64_t planes = std::min(group_, channels_ - channel);
    const std::int64_t plane = image * channels_ + channel;
    const std::int64_t position = plane * outputs_ + first;
    std::byte* const sums = results_.in_output() ? results_.output_at(addresses, position) : workspace + sums_;
    const std::int64_t step = results_.in_output() ? outputs_ : count;
    kernel_(
        {.rows = static_cast<std::size_t>(planes),
         .columns = static_cast<std::size_t>(count),
         .depth = static_cast<std::size_t>(taps_),
         .a = weights != nullptr ? static_cast<const void*>(weights + 4 * channel * taps_) : ones_.data(),
         .a_step = weights != nullptr ? taps_ : 0,
         .b = stager_.stage({input + 4 * plane * inputs_, planes, inputs_, fill_}, first, count, workspace + staged_),
         .b_rows = offsets_.data(),
         .panel_step = words_.panel,
         .out = sums,
         .out_step = step,
         .addend = results_.addend_at(addresses, image, channel, first),
         .b_step = stager_.channel_step()});
    results_.finish(addresses, sums, step, position, planes, count);
  }

  Machine machine_;
  const WordKernels& words_;
  TileKernel kernel_;
  std::uint32_t fill_;
  std::int64_t batch_;
  std::int64_t channels_;
  std::int64_t inputs_;  // In a plane.
  std::int64_t outputs_;
  std::int64_t taps_;
  std::int64_t segment_;
  std::int64_t block_;
  Stager stager_;
  std::vector<std::ptrdiff_t> offsets_;
  std::int64_t group_;  // Planes in a task.
  Form input_;
  std::optional<Form> weights_;
  std::vector<float> ones_;
  Results results_;
  std::int64_t blocks_;  // In a plane.
  std::int64_t tasks_;
  std::int64_t grain_;
  WorkspaceLayout workspace_;
  std::size_t staged_;
  std::size_t sums_;
};

}  // namespace

std::unique_ptr<Kernel> compile(const Sliding& sliding, const Machine& machine) {
  return with_planes(sliding, machine, std::make_unique<SlidingKernel>(sliding, machine));
}

}  // namespace opkiln::cpu
