#pragma once

#include <functional>
#include <map>

#include "graph/backend.hpp"
#include "webgpu/memory.hpp"

namespace opkiln::webgpu {

// A graph's dispatches with their pipelines, uniforms and constants.
class GpuExecutable : public Executable {
 public:
  // Makes the dispatches for a target, and may add scratch buffers to the graph.
  using Generator = std::function<std::vector<Dispatch>(Graph&, const Target&)>;

  // With `batches`, a run's commands may wait for those of later runs before they are submitted.
  GpuExecutable(std::shared_ptr<Heap> heap, Graph graph, Target target, Generator generator, bool batches);

  void run(const Binding* inputs, const Binding* outputs) const override;
  // Adds the run to an application's encoder. Every binding is on the GPU.
  void record(WGPUCommandEncoder encoder, const Binding* inputs, const Binding* outputs) const;

  std::vector<Explanation::Kernel> explain() const override;
  std::size_t scratch_bytes() const override;

 private:
  using Memories = std::vector<std::shared_ptr<GpuMemory>>;

  // Where one of a run's inputs or outputs is on the GPU.
  struct Place {
    BufferRange range;
    bool is_applications;
  };

  // A form of a constant input. It is used under the Gpu's lock.
  struct Form {
    std::shared_ptr<GpuMemory> memory;
    bool is_written = false;
  };
  using Forms = std::map<int, Form*>;  // By buffer.

  struct Program {
    Graph graph;
    std::vector<Dispatch> dispatches;
    std::vector<std::shared_ptr<const Pipeline>> pipelines;
    std::vector<std::uint64_t> uniform_offsets;
    std::shared_ptr<GpuMemory> uniforms;
    Memories recording_scratch;
    std::vector<int> forms;  // The buffers that are forms of inputs.
  };

  static Place place_of(const DeviceMemory& memory);
  // The inputs' and then the outputs' places. Host tensors go to the inbox, or else to memory that `staged` gets.
  std::vector<Place> place_tensors(const Binding* inputs, const Binding* outputs, Memories& staged) const;
  std::unique_ptr<Program> compile(bool loose) const;
  // The program that suits the inputs' and then the outputs' memory.
  Program& program_for(std::span<const Place> tensors) const;
  Forms forms_for(const Program& program, const Binding* inputs) const;
  // One bind group for each dispatch. `fresh` owns those that are not cached.
  std::vector<WGPUBindGroup> bind(const Program& program, std::span<const Place> tensors, const Memories& scratch,
                                  const Forms& forms, std::vector<Handle<WGPUBindGroup>>& fresh) const;
  static void encode(WGPUComputePassEncoder pass, const Program& program, const std::vector<WGPUBindGroup>& groups,
                     const Forms& forms);

  std::shared_ptr<Heap> heap_;
  Graph graph_;
  Target target_;
  Generator generator_;
  bool batches_;
  std::vector<std::size_t> tensor_bytes_;  // Of the inputs, and then of the outputs.
  std::vector<bool> is_read_;              // For each input: one that only decides shapes is not uploaded.
  Memories constants_;
  std::shared_ptr<GpuMemory> placeholder_;
  std::unique_ptr<Program> tight_;
  mutable std::unique_ptr<Program> loose_;  // Compiled when first needed, under the Gpu's lock.
};

}  // namespace opkiln::webgpu
