#include "reference/backend.hpp"

#include <cstring>

#include "core/error.hpp"
#include "core/float_mode.hpp"
#include "graph/indexing.hpp"
#include "reference/expressions.hpp"
#include "reference/sequences.hpp"

namespace opkiln::reference {
namespace {

// The buffers of one run. Float32 scratch is held as float64, so that intermediate results lose nothing.
class Memory {
 public:
  Memory(const Graph& graph, const Binding* inputs, const Binding* outputs) : unrounded_(graph.buffers.size()) {
    for (const Buffer& buffer : graph.buffers) {
      void* data = nullptr;
      if (buffer.role == Buffer::Role::input) data = inputs[buffer.index].host;
      if (buffer.role == Buffer::Role::output) data = outputs[buffer.index].host;
      if (buffer.role == Buffer::Role::constant) data = graph.constants[buffer.index].data();
      if (buffer.role == Buffer::Role::scratch && buffer.index >= 0) {
        data = scratch_.emplace_back(Tensor::empty(DType::uint8, {static_cast<std::int64_t>(buffer.bytes)})).data();
        unrounded_[data_.size()].resize(buffer.bytes / sizeof(float));
      }
      data_.push_back(static_cast<char*>(data));
    }
  }

  Number load(int buffer, DType dtype, std::int64_t offset) const {
    if (buffer == counting_buffer) return offset;
    const Number stored = load_element(dtype, data_[buffer], offset);
    if (dtype != DType::float32 || unrounded_[buffer].empty()) return stored;
    // The elements may have been written as bits or as another type, which leaves no unrounded value.
    const double unrounded = unrounded_[buffer][offset];
    return to_bits(unrounded, dtype) == to_bits(stored, dtype) ? unrounded : stored;
  }

  void store(int buffer, DType dtype, std::int64_t offset, Number value) {
    store_element(dtype, data_[buffer], offset, value);
    if (dtype == DType::float32 && !unrounded_[buffer].empty()) unrounded_[buffer][offset] = to_double(value);
  }

  char* address(int buffer, DType dtype, std::int64_t offset) const {
    return data_[buffer] + offset * static_cast<std::int64_t>(size_of(dtype));
  }

 private:
  std::vector<char*> data_;
  std::vector<Tensor> scratch_;
  std::vector<std::vector<double>> unrounded_;
};

class Interpreter {
 public:
  explicit Interpreter(const Tape& tape) : tape_(tape), values_(tape.steps.size()) {
    for (const Step& step : tape.steps) {
      expressions_.push_back(step.kind == Step::Kind::formula ? expression_named(step.name) : nullptr);
    }
  }

  // `load` gives the element of an operand, from its number and a displacement.
  template <class Load>
  Number evaluate(const Load& load) {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const Step& step = tape_.steps[i];
      arguments_.clear();
      for (const int argument : step.arguments) arguments_.push_back(values_[argument]);
      if (step.kind == Step::Kind::load)
        values_[i] = load(step.source, arguments_.empty() ? 0 : std::get<std::int64_t>(arguments_[0]));
      if (step.kind == Step::Kind::check) values_[i] = checked(step, std::get<std::int64_t>(arguments_[0]));
      if (step.kind == Step::Kind::scalar) values_[i] = tape_.scalars[step.source];
      if (step.kind == Step::Kind::convert) {
        // Truncation is a step function, so it has to see the float that the kernels see.
        const DType from = tape_.steps[step.arguments[0]].dtype;
        values_[i] = convert(is_float(step.dtype) ? arguments_[0] : convert(arguments_[0], from), step.dtype);
      }
      if (step.kind == Step::Kind::formula) {
        values_[i] = expressions_[i](arguments_.data(), step.dtype);
        if (!std::holds_alternative<double>(values_[i])) values_[i] = convert(values_[i], step.dtype);
      }
    }
    return values_.back();
  }

  Number evaluate(const Elements& elements, const Memory& memory, std::int64_t position) {
    return evaluate([&](int source, std::int64_t displacement) {
      const Operand& operand = elements.operands[source];
      last_offset_ = operand.offset + offset_at(elements.shape, operand.strides, position) + displacement;
      if (operand.bounds) last_offset_ = std::clamp(last_offset_, operand.bounds->low, operand.bounds->high);
      return memory.load(operand.buffer, operand.dtype, last_offset_);
    });
  }

  // Of the latest load.
  std::int64_t last_offset() const { return last_offset_; }

 private:
  std::int64_t checked(const Step& step, std::int64_t index) const {
    const auto size = std::get<std::int64_t>(tape_.scalars[step.source]);
    if (index < -size || index >= size) invalid("{}", bad_index_message(step.name, index, size));
    return index < 0 ? index + size : index;
  }

  std::int64_t last_offset_ = 0;
  const Tape& tape_;
  std::vector<Expression> expressions_;
  std::vector<Number> values_;
  std::vector<Number> arguments_;
};

void run_primitive(const Map& map, Memory& memory) {
  const Elements& elements = map.elements;
  const DType dtype = elements.tape.dtype();
  Interpreter interpreter(elements.tape);
  for (std::int64_t position = 0, size = elements.size(); position < size; ++position) {
    const std::int64_t place = map.destination.offset + offset_at(elements.shape, map.destination.strides, position);
    const Number value = interpreter.evaluate(elements, memory, position);
    const Step& last = elements.tape.steps.back();
    const int source = last.kind == Step::Kind::load ? elements.operands[last.source].buffer : counting_buffer;
    // A plain copy keeps every bit, a NaN's payload too.
    std::uint64_t bits = 0;
    if (source != counting_buffer)
      std::memcpy(&bits, memory.address(source, dtype, interpreter.last_offset()), size_of(dtype));
    memory.store(map.destination.buffer, dtype, place, value);
    if (source != counting_buffer)
      std::memcpy(memory.address(map.destination.buffer, dtype, place), &bits, size_of(dtype));
  }
}

void run_primitive(const Reduce& reduce, Memory& memory) {
  const FoldExpression fold = fold_named(reduce.fold.name);
  const DType lane = reduce.elements.tape.dtype();
  Interpreter prologue(reduce.elements.tape);
  Interpreter epilogue(reduce.epilogue);
  std::vector<Number> row(reduce.length());
  std::int64_t position = 0;
  for (std::int64_t output = 0, outputs = reduce.outputs(); output < outputs; ++output) {
    for (Number& element : row) element = prologue.evaluate(reduce.elements, memory, position++);
    const Number folded = fold(row, reduce.fold.parameter, lane);
    memory.store(reduce.output, reduce.epilogue.dtype(), output,
                 epilogue.evaluate([&](int, std::int64_t) { return folded; }));
  }
}

std::vector<Number> values_of(const Elements& elements, const Memory& memory) {
  Interpreter interpreter(elements.tape);
  std::vector<Number> values(elements.size());
  for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = interpreter.evaluate(elements, memory, i);
  return values;
}

void run_primitive(const Scan& scan, Memory& memory) {
  for (std::int64_t i = 0; const Number& result : scanned(scan, values_of(scan.elements, memory)))
    memory.store(scan.output, scan.elements.tape.dtype(), i++, result);
}

void run_primitive(const Scatter& scatter, Memory& memory) {
  const DType dtype = scatter.elements.tape.dtype();
  Interpreter interpreter(scatter.elements.tape);
  for (std::int64_t i = 0, size = scatter.elements.size(); i < size; ++i) {
    const auto row = std::get<std::int64_t>(memory.load(scatter.places, scatter.place_type, i / scatter.width));
    if (row < 0) continue;
    const std::int64_t place = row * scatter.width + i % scatter.width;
    Number value = interpreter.evaluate(scatter.elements, memory, i);
    if (!scatter.formula.empty())
      value = combined(scatter.formula, dtype, memory.load(scatter.output, dtype, place), value);
    memory.store(scatter.output, dtype, place, value);
  }
}

void run_primitive(const Sort& sort, Memory& memory) {
  for (std::int64_t i = 0; const std::int64_t position : sorted(sort, values_of(sort.elements, memory)))
    memory.store(sort.output, DType::int32, i++, position);
}

template <class ForSpeed>
void run_primitive(const ForSpeed& /*primitive*/, Memory& /*memory*/) {
  unsupported("the reference asks for no primitive that is there only for speed");
}

class Loops : public Executable {
 public:
  explicit Loops(Graph graph) : graph_(std::move(graph)) {}

  void run(const Binding* inputs, const Binding* outputs) const override {
    const StandardFloatMode float_mode;
    Memory memory(graph_, inputs, outputs);
    for (const Primitive& primitive : graph_.primitives) {
      std::visit([&](const auto& each) { run_primitive(each, memory); }, primitive);
    }
  }

  std::vector<Explanation::Kernel> explain() const override {
    std::vector<Explanation::Kernel> kernels;
    kernels.reserve(graph_.primitives.size());
    for (const Primitive& primitive : graph_.primitives) kernels.push_back({"loop", to_string(primitive), "1 thread"});
    return kernels;
  }

 private:
  Graph graph_;
};

class ReferenceBackend : public Backend {
 public:
  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<Executable> compile(const Graph& graph) override { return std::make_unique<Loops>(graph); }

  std::unique_ptr<Executable> compile_probe(Probe /*probe*/, const Graph& /*graph*/) override {
    unsupported("the reference has no speed limit to measure");
  }

 private:
  DeviceInfo info_{DeviceKind::reference, "float64", "plain loops on 1 thread"};
};

}  // namespace

std::shared_ptr<Backend> make_backend() { return std::make_shared<ReferenceBackend>(); }

}  // namespace opkiln::reference
