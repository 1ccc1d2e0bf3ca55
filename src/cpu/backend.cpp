#include "cpu/backend.hpp"

#include <cstring>

#include "core/derived_forms.hpp"
#include "core/error.hpp"
#include "core/float_mode.hpp"
#include "core/host_memory.hpp"
#include "core/small_array.hpp"
#include "cpu/kernel.hpp"

namespace opkiln::cpu {
namespace {

constexpr int max_threads = 1024;

class KernelSequence : public Executable {
 public:
  KernelSequence(Graph graph, Machine machine) : graph_(std::move(graph)) {
    machine.buffers = graph_.buffers;
    machine.constants = graph_.constants;
    for (std::span<const Primitive> rest = graph_.primitives; !rest.empty(); rest = rest.subspan(work_.back().size())) {
      const auto work = work_.emplace_back(rest.first(std::max<std::size_t>(count_pieces(rest, machine), 1)));
      kernels_.push_back(work.size() > 1
                             ? compile_pieces(work, machine)
                             : std::visit([&](const auto& each) { return compile(each, machine); }, work[0]));
      const int written = writes_of(work[0])[0];
      forms_.push_back(work.size() == 1 && graph_.buffers[written].form ? written : -1);
    }
    for (const std::size_t bytes : graph_.scratch) {
      slot_offsets_.push_back(scratch_bytes_);
      scratch_bytes_ += round_up(bytes, host_alignment);
    }
  }

  void run(const Binding* inputs, const Binding* outputs) const override {
    const StandardFloatMode float_mode;
    alignas(host_alignment) std::byte small_scratch[2048];
    const std::shared_ptr<void> pooled =
        scratch_bytes_ > sizeof(small_scratch) ? allocate_host(scratch_bytes_) : nullptr;
    std::byte* const scratch = pooled ? static_cast<std::byte*>(pooled.get()) : small_scratch;
    SmallArray<std::byte*> addresses(graph_.buffers.size());
    for (std::size_t i = 0; const Buffer& buffer : graph_.buffers) {
      void* address = nullptr;
      if (buffer.role == Buffer::Role::input) address = inputs[buffer.index].host;
      if (buffer.role == Buffer::Role::output) address = outputs[buffer.index].host;
      if (buffer.role == Buffer::Role::constant) address = graph_.constants[buffer.index].data();
      if (buffer.role == Buffer::Role::scratch && buffer.index >= 0) address = scratch + slot_offsets_[buffer.index];
      addresses[i++] = static_cast<std::byte*>(address);
    }
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      const int kept = forms_[i];
      DerivedForms* const forms = kept >= 0 ? inputs[graph_.buffers[kept].form->input].derived : nullptr;
      if (forms == nullptr) {
        kernels_[i]->run(addresses.data(), inputs);
        continue;
      }
      const auto make = [&] {
        std::shared_ptr<void> memory = allocate_host(graph_.buffers[kept].bytes);
        addresses[kept] = static_cast<std::byte*>(memory.get());
        kernels_[i]->run(addresses.data(), inputs);
        return memory;
      };
      addresses[kept] = static_cast<std::byte*>(forms->get(graph_.buffers[kept].form->key, make).get());
    }
  }

  std::vector<Explanation::Kernel> explain() const override {
    std::vector<Explanation::Kernel> kernels;
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      kernels.push_back(kernels_[i]->explain());
      for (const Primitive& primitive : work_[i])
        kernels.back().work += (kernels.back().work.empty() ? "" : " | ") + to_string(primitive);
    }
    return kernels;
  }

  std::size_t scratch_bytes() const override { return scratch_bytes_; }

 private:
  Graph graph_;
  std::vector<std::unique_ptr<Kernel>> kernels_;
  std::vector<std::span<const Primitive>> work_;  // Of each kernel.
  std::vector<int> forms_;  // The buffer that each kernel writes, if that is a form of an input, or -1.
  std::vector<std::size_t> slot_offsets_;
  std::size_t scratch_bytes_ = 0;
};

class MemoryProbe : public Executable {
 public:
  MemoryProbe(Probe probe, std::size_t bytes, const Machine& machine)
      : probe_(probe), bytes_(bytes), machine_(machine) {}

  void run(const Binding* inputs, const Binding* outputs) const override {
    constexpr std::int64_t page = 4096;
    std::atomic<std::uint32_t> checksum = 0;
    machine_.threads.run(static_cast<std::int64_t>(bytes_) / page, 16, [&](std::int64_t begin, std::int64_t end) {
      const std::byte* const from = static_cast<const std::byte*>(inputs[0].host) + begin * page;
      const std::size_t bytes = (end - begin) * page;
      if (probe_ == Probe::read) {
        checksum += machine_.kernels.read(from, bytes);
        return;
      }
      std::byte* const to = static_cast<std::byte*>(outputs[0].host) + begin * page;
      if (2 * bytes_ >= streaming_traffic) {
        machine_.kernels.copy(DType::uint8)({from, 1, bytes, 0, 1}, {.data = to, .stream = true});
        machine_.kernels.finish_streaming();
      } else {
        std::memmove(to, from, bytes);
      }
    });
    if (probe_ == Probe::read) store_element(DType::uint32, outputs[0].host, 0, std::uint64_t{checksum});
  }

  std::vector<Explanation::Kernel> explain() const override {
    return {{.variant = probe_ == Probe::copy ? "probe.copy" : "probe.read"}};
  }

 private:
  Probe probe_;
  std::size_t bytes_;
  Machine machine_;
};

class CpuBackend : public Backend {
 public:
  CpuBackend(const std::string& target, int threads, std::string variant)
      : info_{DeviceKind::cpu, target, fmt::format("{} thread{}", threads, threads == 1 ? "" : "s")},
        variant_(std::move(variant)),
        threads_(threads),
        machine_{kernels_for(target), threads_, variant_} {}

  const DeviceInfo& info() const override { return info_; }
  Preferences preferences() const override { return cpu::preferences; }

  std::unique_ptr<Executable> compile(const Graph& graph) override { return cpu::compile(graph, machine_); }

  std::unique_ptr<Executable> compile_probe(Probe probe, const Graph& graph) override {
    return std::make_unique<MemoryProbe>(probe, graph.buffers[0].bytes, machine_);
  }

 private:
  DeviceInfo info_;
  std::string variant_;
  ThreadPool threads_;
  Machine machine_;
};

}  // namespace

std::unique_ptr<Executable> compile(Graph graph, const Machine& machine) {
  return std::make_unique<KernelSequence>(std::move(graph), machine);
}

std::shared_ptr<Backend> make_backend(const DeviceOptions& options) {
  require(options.threads >= 0 && options.threads <= max_threads, "threads is {}, but must be from 0 to {}",
          options.threads, max_threads);
  return std::make_shared<CpuBackend>(options.simd.empty() ? simd_targets().front() : options.simd,
                                      options.threads == 0 ? available_threads() : options.threads, options.variant);
}

}  // namespace opkiln::cpu
