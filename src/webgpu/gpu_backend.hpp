#pragma once

#include "webgpu/executable.hpp"

namespace opkiln::webgpu {

class GpuBackend : public Backend {
 public:
  // `adopted` is whether the device is an application's, whose own submits must follow ours.
  GpuBackend(Handle<WGPUDevice> device, DeviceInfo info, const DeviceOptions& options, bool adopted);

  const DeviceInfo& info() const override { return info_; }
  // WebGPU's default 8 bindings, less the output and the error words.
  Preferences preferences() const override {
    return {.longest_fused_row = longest_fused_row,
            .longest_fused_column = longest_fused_column,
            .max_operands = 6,
            .has_product = true,
            .has_sliding = true,
            .has_attention = true};
  }
  const std::shared_ptr<Heap>& heap() const { return heap_; }

  std::unique_ptr<Executable> compile(const Graph& graph) override;
  std::unique_ptr<Executable> compile_probe(Probe probe, const Graph& graph) override;

  bool has_memory() const override { return true; }
  bool owns(const DeviceMemory& memory) const override;
  std::shared_ptr<DeviceMemory> allocate(std::size_t bytes) override { return heap_->allocate(bytes); }
  void copy(const DeviceMemory& from, DeviceMemory& to, std::size_t bytes) override;

  void synchronize() override;
  MemoryUse memory_use() const override { return heap_->use(); }
  void release_memory() override { heap_->release(); }

 private:
  bool has_exact_float16();

  DeviceInfo info_;
  std::shared_ptr<Heap> heap_;
  Target target_;
  bool adopted_;
  std::optional<bool> exact_float16_;  // Tested when first needed, under the Gpu's lock.
};

}  // namespace opkiln::webgpu
