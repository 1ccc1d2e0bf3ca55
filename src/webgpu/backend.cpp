#include "webgpu/backend.hpp"

#include <cmath>

#include "core/error.hpp"
#include "webgpu/adapters.hpp"
#include "webgpu/gpu_backend.hpp"

namespace opkiln::webgpu {
namespace {

// More threads than this gain nothing in copies to and from staging memory.
constexpr int max_transfer_threads = 8;

// Whether a primitive converts float16 outside its tapes.
struct ReadsFloat16 {
  static bool any(std::initializer_list<DType> dtypes) { return std::ranges::count(dtypes, DType::float16) > 0; }
  bool operator()(const Product& product) const { return any({product.a.operand.dtype, product.b.operand.dtype}); }
  bool operator()(const Sliding& sliding) const { return any({sliding.input.dtype}); }
  bool operator()(const Attention& attention) const {
    return any({attention.q.dtype, attention.k.dtype, attention.v.dtype});
  }
  bool operator()(const auto& /*other*/) const { return false; }
};

bool converts_float16(const Graph& graph) {
  const auto converts = [](const Tape& tape) {
    return tape.steps.size() > 1 && std::ranges::count(tape.steps, DType::float16, &Step::dtype) > 0;
  };
  return std::ranges::any_of(graph.primitives, [&](const Primitive& primitive) {
    return std::visit(ReadsFloat16(), primitive) ||
           std::ranges::any_of(tapes_of(primitive), [&](const Tape* tape) { return converts(*tape); });
  });
}

}  // namespace

GpuBackend::GpuBackend(Handle<WGPUDevice> device, DeviceInfo info, const DeviceOptions& options, bool adopted)
    : info_(std::move(info)),
      heap_(Heap::create(std::move(device),
                         std::min(options.threads > 0 ? options.threads : available_threads(), max_transfer_threads))),
      target_{.binding_limit = static_cast<std::int64_t>(
                  std::min<std::uint64_t>(heap_->gpu.limits().maxStorageBufferBindingSize, 1U << 31)),
              .subgroups = wgpuDeviceHasFeature(heap_->gpu.device(), subgroup_feature) != 0 && !options.baseline,
              .forced_variant = options.variant},
      adopted_(adopted) {
  if (options.binding_limit != 0)
    target_.binding_limit = std::min<std::int64_t>(target_.binding_limit, options.binding_limit);
  if (options.baseline) exact_float16_ = false;
}

// Tries the built-in conversions on ties, subnormals, overflow and NaN.
bool GpuBackend::has_exact_float16() {
  const auto lock = heap_->gpu.lock();
  if (exact_float16_) return *exact_float16_;
  const Tensor given = Tensor::of<float>({1 + 0x1p-11F, 1 + 0x3p-11F, -1.0007F, 0x1p-25F, 0x3p-25F, -0x5p-24F, 0x1p-20F,
                                          65519, 65520, -1e30F, INFINITY, NAN},
                                         {12});
  Builder builder;
  const Value narrowed = builder.map(Expr(builder.input(given.type())).to(DType::float16));
  const Value widened = builder.map(Expr(narrowed).to(DType::float32));
  Target trial = target_;
  trial.exact_float16 = true;
  const Tensor got = Tensor::empty(DType::float32, given.shape());
  const Binding input{given.data(), nullptr};
  const Binding output{got.data(), nullptr};
  GpuExecutable(heap_, std::move(builder).finish({widened}), trial, generate_dispatches, false).run(&input, &output);
  exact_float16_ = std::ranges::equal(given.values<float>(), got.values<float>(), [](float before, float after) {
    return std::isnan(before) ? std::isnan(after) : to_double(convert(double{before}, DType::float16)) == after;
  });
  return *exact_float16_;
}

std::unique_ptr<Executable> GpuBackend::compile(const Graph& graph) {
  Target target = target_;
  target.exact_float16 = converts_float16(graph) && has_exact_float16();
  return std::make_unique<GpuExecutable>(heap_, graph, target, generate_dispatches, !adopted_);
}

std::unique_ptr<Executable> GpuBackend::compile_probe(Probe probe, const Graph& graph) {
  const auto generate = [probe](Graph& own, const Target& target) {
    require(!target.loose, "a probe needs buffers of its own");
    return probe_dispatches(probe == Probe::copy, static_cast<std::int64_t>(own.buffers[0].bytes), target);
  };
  return std::make_unique<GpuExecutable>(heap_, graph, target_, generate, !adopted_);
}

bool GpuBackend::owns(const DeviceMemory& memory) const {
  return &static_cast<const GpuMemory&>(memory).heap() == heap_.get();
}

void GpuBackend::copy(const DeviceMemory& from, DeviceMemory& to, std::size_t bytes) {
  const BufferRange source = static_cast<const GpuMemory&>(from).range();
  const BufferRange target = static_cast<const GpuMemory&>(to).range();
  require((wgpuBufferGetUsage(source.buffer) & WGPUBufferUsage_CopySrc) != 0,
          "an input that an output overlaps has to be copied, but its buffer lacks the CopySrc usage");
  const auto lock = heap_->gpu.lock();
  heap_->gpu.copy({source.buffer, source.offset, static_cast<std::uint64_t>(round_up(bytes, 4))}, target.buffer,
                  target.offset);
}

void GpuBackend::synchronize() {
  const auto lock = heap_->gpu.lock();
  heap_->gpu.submit();
  heap_->gpu.wait();
  heap_->raise_bad_index();
}

std::shared_ptr<Backend> make_backend(const DeviceOptions& options) {
  OpenedDevice opened = open_device(options);
  return std::make_shared<GpuBackend>(std::move(opened.device), std::move(opened.info), options, false);
}

}  // namespace opkiln::webgpu
