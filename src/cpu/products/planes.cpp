#include "cpu/products/planes.hpp"

#include <cstring>
#include <limits>

#include "core/error.hpp"
#include "cpu/products/form.hpp"
#include "cpu/products/kernels.hpp"
#include "cpu/products/results.hpp"

namespace opkiln::cpu {
namespace {

// Of input, in a task.
constexpr std::int64_t task_words = 8192;

class PlanesKernel : public Kernel {
 public:
  PlanesKernel(const Sliding& sliding, const Machine& machine, PlaneKernel kernel, Results results,
               std::unique_ptr<Kernel> staged)
      : s_(sliding),
        machine_(machine),
        kernel_(kernel),
        results_(std::move(results)),
        staged_(std::move(staged)),
        widen_(s_.input.dtype == DType::float32 ? nullptr : machine.kernels.convert(s_.input.dtype, DType::float32)),
        in_width_(s_.window.input[2]),
        in_plane_(element_count(s_.window.input)),
        out_plane_(element_count(s_.window.output)),
        band_(std::min(s_.window.output[1],
                       round_up(ceil_div(task_words, in_width_ * s_.window.strides[1]), plane_rows_at_once))),
        bands_(ceil_div(s_.window.output[1], band_)),
        group_(bands_ > 1 ? 1 : std::clamp<std::int64_t>(task_words / in_plane_, 1, s_.channels)),
        tasks_(s_.batch * ceil_div(s_.channels, group_) * bands_),
        outside_(in_width_ + 2 * plane_margin, s_.fold == "sum" ? 0 : -std::numeric_limits<float>::infinity()),
        copy_(workspace_.add(4 * ((group_ - 1) * in_plane_ + rows_under(band_) * in_width_ + 2 * plane_margin))),
        sums_(workspace_.add(4 * group_ * band_ * s_.window.output[2])) {
    if (!s_.weights) return;
    const Value all{s_.weights->buffer, s_.weights->dtype, {s_.channels * s_.window.taps()}, {1}, s_.weights->offset};
    weights_.emplace(Form::in_rows(all, DType::float32, machine));
  }

  void run(Addresses addresses, const Binding* inputs) const override {
    const auto weights = weights_ ? weights_->get(addresses, inputs) : nullptr;
    std::atomic<bool> finished = true;
    machine_.threads.run(tasks_, 1, [&](std::int64_t task, std::int64_t end) {
      while (task < end && run_task(task, addresses, reinterpret_cast<const float*>(weights.get()))) ++task;
      if (task < end) finished = false;
    });
    if (!finished) staged_->run(addresses, inputs);
  }

  Explanation::Kernel explain() const override {
    return {.variant = "sliding.planes",
            .launch = fmt::format("threads: {}, tasks: {} of {} rows in {} planes",
                                  machine_.threads.threads_for(tasks_, 1), tasks_, band_, group_)};
  }

 private:
  std::int64_t rows_under(std::int64_t outputs) const {
    return (outputs - 1) * s_.window.strides[1] + s_.window.kernel[1];
  }

  // The input's elements from `first` up to `end` as float32, with a margin that may be read on either side.
  const float* readable(Addresses addresses, std::int64_t first, std::int64_t end, std::byte* workspace) const {
    const std::byte* const from = addresses[s_.input.buffer] + size_of(s_.input.dtype, s_.input.offset + first);
    if (widen_ == nullptr && first >= plane_margin && end + plane_margin <= s_.batch * s_.channels * in_plane_)
      return reinterpret_cast<const float*>(from);
    float* const copy = reinterpret_cast<float*>(workspace + copy_) + plane_margin;
    const auto count = static_cast<std::size_t>(end - first);
    const Source source{from, ~std::size_t{0}, 0};
    if (widen_ != nullptr) widen_(&source, {1, count, {copy}, {from + prefetch_distance, size_of(s_.input.dtype)}});
    if (widen_ == nullptr) std::memcpy(copy, from, 4 * count);
    return copy;
  }

  bool run_task(std::int64_t task, Addresses addresses, const float* weights) const {
    const Window& window = s_.window;
    std::byte* const workspace = product_workspace(workspace_.bytes);
    const std::int64_t groups = ceil_div(s_.channels, group_);
    const std::int64_t image = task / bands_ / groups;
    const std::int64_t channel = task / bands_ % groups * group_;
    const std::int64_t row = task % bands_ * band_;
    const std::int64_t rows = std::min(band_, window.output[1] - row);
    const std::int64_t planes = std::min(group_, s_.channels - channel);
    const std::int64_t plane = image * s_.channels + channel;
    const std::int64_t y = row * window.strides[1] - window.pads[1];
    const std::int64_t top = std::clamp<std::int64_t>(y, 0, window.input[1]) * in_width_;
    const std::int64_t bottom = std::clamp<std::int64_t>(y + rows_under(rows), 0, window.input[1]) * in_width_;
    const std::int64_t count = rows * window.output[2];
    const std::int64_t position = plane * out_plane_ + row * window.output[2];
    std::byte* const sums = results_.in_output() ? results_.output_at(addresses, position) : workspace + sums_;
    const bool finished = kernel_(
        {.in = readable(addresses, plane * in_plane_ + top, (plane + planes - 1) * in_plane_ + bottom, workspace) - top,
         .in_plane_step = in_plane_,
         .in_height = window.input[1],
         .in_width = in_width_,
         .outside = outside_.data() + plane_margin,
         .y = y,
         .x = -window.pads[2],
         .window_width = window.kernel[2],
         .planes = planes,
         .weights = weights != nullptr ? weights + channel * window.taps() : nullptr,
         .addend = results_.addend_at(addresses, image, channel, 0),
         .out = reinterpret_cast<float*>(sums),
         .out_plane_step = count,
         .rows = rows,
         .width = window.output[2]});
    if (finished) results_.finish(addresses, sums, planes * count, position, 1, planes * count);
    return finished;
  }

  Sliding s_;
  Machine machine_;
  PlaneKernel kernel_;
  Results results_;
  std::unique_ptr<Kernel> staged_;
  FormulaKernel widen_;
  std::optional<Form> weights_;
  std::int64_t in_width_;
  std::int64_t in_plane_;
  std::int64_t out_plane_;
  std::int64_t band_;  // Rows of outputs in a task.
  std::int64_t bands_;
  std::int64_t group_;  // Planes in a task.
  std::int64_t tasks_;
  std::vector<float> outside_;
  WorkspaceLayout workspace_;
  std::size_t copy_;
  std::size_t sums_;
};

// Whether the window is over planes, and its vectors keep within their margins.
bool suits_planes(const Window& window) {
  constexpr auto most_overhang = static_cast<std::int64_t>(plane_margin - 2 * max_lanes);
  const std::int64_t reach = (window.output[2] - 1) * window.strides[2] + window.kernel[2] - window.pads[2];
  return window.input[0] == 1 && window.output[0] == 1 && window.kernel[0] == 1 && window.pads[0] == 0 &&
         window.strides[1] == window.strides[2] && window.dilations[1] == 1 && window.dilations[2] == 1 &&
         window.pads[2] <= most_overhang && reach <= window.input[2] + most_overhang && window.input[2] <= 1 << 20;
}

}  // namespace

std::unique_ptr<Kernel> with_planes(const Sliding& sliding, const Machine& machine, std::unique_ptr<Kernel> staged) {
  const Window& window = sliding.window;
  const PlaneFold fold = sliding.weights         ? PlaneFold::weighted_sum
                         : sliding.fold == "sum" ? PlaneFold::sum
                                                 : PlaneFold::maximum;
  const PlaneKernel kernel = machine.kernels.products->plane_kernel(fold, window.kernel[1], window.strides[1]);
  if (kernel == nullptr || !suits_planes(window) || machine.forced_variant == "sliding.staged") return staged;
  Results results(sliding.sums, {sliding.batch, sliding.channels, element_count(window.output)}, machine);
  if (results.adds_along_rows()) return staged;
  return std::make_unique<PlanesKernel>(sliding, machine, kernel, std::move(results), std::move(staged));
}

}  // namespace opkiln::cpu
