// What the runtime asks of a back end.
#pragma once

#include <memory>
#include <span>

#include "core/device_memory.hpp"
#include "graph/builder.hpp"
#include "opkiln/device.hpp"

namespace opkiln {

// Where a run's input or output is: in the back end's own memory, or else on the host.
struct Binding {
  void* host;
  DeviceMemory* memory;
  DerivedForms* derived;  // Of a constant input, or null.
};

// A compiled graph. Thread-safe.
class Executable {
 public:
  virtual ~Executable() = default;

  // The bindings have the graph's types, and overlap only as can_run_in_place allows.
  virtual void run(const Binding* inputs, const Binding* outputs) const = 0;

  virtual std::vector<Explanation::Kernel> explain() const = 0;
  // What a run borrows from the pool.
  virtual std::size_t scratch_bytes() const { return 0; }
};

// Thread-safe. The defaults suit a back end that works in host memory.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual Preferences preferences() const { return {}; }

  virtual std::unique_ptr<Executable> compile(const Graph& graph) = 0;
  // For a graph with no primitive, and an input and an output as its buffers. A read's output has a checksum's room.
  virtual std::unique_ptr<Executable> compile_probe(Probe probe, const Graph& graph) = 0;

  // Whether the back end has memory of its own, apart from the host's.
  virtual bool has_memory() const { return false; }
  virtual bool owns(const DeviceMemory& /*memory*/) const { return false; }
  virtual std::shared_ptr<DeviceMemory> allocate(std::size_t /*bytes*/) { return nullptr; }
  virtual void copy(const DeviceMemory& /*from*/, DeviceMemory& /*to*/, std::size_t /*bytes*/) {}

  virtual void synchronize() {}
  // Of its own memory only.
  virtual MemoryUse memory_use() const { return {}; }
  virtual void release_memory() {}
};

}  // namespace opkiln
