#include "call.hpp"

#include <cstring>

#include "attributes.hpp"
#include "core/shape.hpp"
#include "device.hpp"
#include "operands.hpp"

namespace opkiln::python {
namespace {

// A CPU call on fewer bytes takes microseconds, whereas winning the GIL back from a busy thread takes milliseconds.
constexpr std::int64_t fewest_bytes_without_gil = 16384;

void add_input_to_key(const Operand& input, CallKey& key) {
  if (!input) return key.add(0);
  const auto add_type = [&](const auto& shape, bool dense) {
    key.add(static_cast<int>(input.dtype()) | int{dense} << 8 | std::ssize(shape) << 16);
    for (const std::int64_t dimension : shape) key.add(dimension);
  };
  if (!input.array.is_valid()) return add_type(input.on_gpu()->shape(), true);
  PyArrayObject* const array = raw(input.array);
  const bool dense = PyArray_IS_C_CONTIGUOUS(array);
  add_type(shape_of(input.array), dense);
  for (int axis = 0; !dense && axis < PyArray_NDIM(array); ++axis) key.add(PyArray_STRIDE(array, axis));
}

bool is_brief(const Plan::State& plan) {
  std::int64_t bytes = 0;
  for (const auto& [begin, end] : plan.output_spans) bytes += end - begin;
  for (std::size_t i = 0; i < plan.inputs.size(); ++i) {
    // A broadcast view can have any number of elements in a few bytes.
    const TensorType& type = plan.inputs[i];
    bytes += type.strides.empty() ? plan.input_spans[i].end
                                  : element_count(type.shape) * static_cast<std::int64_t>(size_of(type.dtype));
  }
  return bytes < fewest_bytes_without_gil;
}

class Call {
 public:
  Call(const OperatorFunction& function, Arguments& arguments)
      : function_(function), arguments_(arguments), input_storage_(arguments.inputs().size()) {
    read_inputs(arguments.schema(), arguments.inputs(), input_storage_.data());
    if (PyObject* const out = arguments.options().out) {
      out_ = PyList_Check(out) ? owned(PySequence_Tuple(out)) : nb::borrow(out);
      out_is_tuple_ = PyTuple_Check(out_.ptr());
      out_count_ = out_is_tuple_ ? Py_SIZE(out_.ptr()) : 1;
    }
    choose_device();
    for (Operand& input : inputs()) {
      if (input.array.is_valid() && is_packed(input.dtype())) input.array = packed_copy(input.array);
      // Only what a strided array shows has to cross to a GPU.
      if (input.array.is_valid() && !is_usable(input.array, target_->is_gpu)) input.array = usable_copy(input.array);
    }
  }

  nb::object run() {
    const Plan plan = find_plan();
    const Plan::State& state = plan.state();
    const std::size_t count = state.outputs.size();
    require(!out_.is_valid() || out_count_ == count, "{}: the call has {} outputs, but out has {}", function_.name,
            count, out_count_);

    SmallArray<Output, 4> outputs(count);
    SmallArray<Binding> bindings(state.inputs.size() + count);
    Binding* const output_bindings = bindings.data() + state.inputs.size();
    for (std::size_t i = 0; i < count; ++i) {
      const nb::handle given = out_at(i);
      given.is_valid() ? adopt(given, state.outputs[i], i, outputs[i]) : allocate(state.outputs[i], outputs[i]);
      output_bindings[i] = outputs[i].memory.binding();
    }
    for (Binding* next = bindings.data(); const Operand& input : inputs()) {
      if (input) *next++ = input.binding();
    }

    const auto execute = [&] { state.run(bindings.data(), output_bindings); };
    !target_->is_gpu&& is_brief(state) ? execute() : without_gil(execute);
    return finish({outputs.data(), count});
  }

 private:
  struct Output {
    nb::object result;
    Operand memory;        // What the plan writes.
    nb::object copied_to;  // The caller's array, if the plan cannot write to it.
  };

  std::span<Operand> inputs() { return {input_storage_.data(), arguments_.inputs().size()}; }

  // Null if the caller gave none.
  nb::handle out_at(std::size_t index) const {
    PyObject* const given = out_is_tuple_ ? PyTuple_GetItem(out_.ptr(), static_cast<Py_ssize_t>(index)) : out_.ptr();
    return given != Py_None ? given : nullptr;
  }

  void choose_device() {
    if (PyObject* const named = arguments_.options().device) device_ = resolve_device(named);
    nb::handle host_device;
    const auto consider = [&](const TensorObject* tensor) {
      if (tensor == nullptr) return;
      if (!tensor->on_gpu && !host_device.is_valid()) host_device = tensor->device;
      if (tensor->on_gpu && !device_.is_valid()) device_ = tensor->device;
      if (tensor->on_gpu && !device_.is(tensor->device)) {
        invalid("{}: the call runs on {}, but a tensor is on another device, {}: move it with opkiln.tensor()",
                function_.name, nb::repr(device_).c_str(), nb::repr(tensor->device).c_str());
      }
    };
    for (const Operand& input : inputs()) {
      consider(input.tensor);
      returns_tensors_ |= input.tensor != nullptr;
    }
    for (std::size_t i = 0; i < out_count_; ++i) {
      if (const nb::handle given = out_at(i); given.is_valid()) consider(as_tensor(given));
    }
    if (!device_.is_valid()) device_ = host_device.is_valid() ? host_device : shared_device(DeviceKind::cpu);
    target_ = &device_object(device_);
  }

  // False too where finding out would take a computation or a copy.
  bool plainly_holds(const Plan::State::Assumption& assumption) {
    std::size_t skip = assumption.input;
    for (const Operand& input : inputs()) {
      if (!input || skip-- > 0) continue;
      return input.array.is_valid() && PyArray_IS_C_CONTIGUOUS(raw(input.array)) &&
             std::memcmp(input.binding().host, assumption.value.data(), assumption.value.bytes()) == 0;
    }
    return false;
  }

  // Returns a handle of its own, since another thread can empty the cache during the run.
  Plan find_plan() {
    CallKey key;
    key.add(std::int64_t{arguments_.options().opset} << 32 | arguments_.options().outputs);
    key.add(std::ssize(inputs()));
    for (const Operand& input : inputs()) add_input_to_key(input, key);
    for (const auto& [rule, value] : arguments_.attributes()) {
      key.add(static_cast<std::int64_t>(rule));
      add_attribute_to_key(value, key);
    }
    // The key has all that a plan depends on but the values of inputs.
    const auto suits = [&](const Plan::State& plan) {
      return std::ranges::all_of(plan.assumptions, [&](const auto& assumption) { return plainly_holds(assumption); });
    };
    if (const Plan* recent = target_->plans.find(function_.index, key, suits)) [[likely]] {
      return *recent;
    }
    Plan plan = prepare();
    if (suits(plan.state())) target_->plans.insert(function_.index, key, plan);
    return plan;
  }

  Plan prepare() {
    std::vector<Tensor> tensors;
    for (const Operand& input : inputs()) {
      tensors.push_back(!input ? Tensor() : input.array.is_valid() ? view_of(input.array) : *input.on_gpu());
    }
    Operator op{.name = function_.name, .opset = arguments_.options().opset, .outputs = arguments_.options().outputs};
    for (const auto& [index, value] : arguments_.attributes()) {
      const Schema::AttributeRule& rule = arguments_.schema().attributes[index];
      op.attributes.emplace(rule.name, to_attribute(rule, value));
    }
    return without_gil([&] { return target_->device.prepare_for(op, tensors); });
  }

  void allocate(const TensorType& type, Output& output) const {
    if (!returns_tensors_) {
      output.result = output.memory.array = empty_array(type.dtype, type.shape);
      return;
    }
    output.result = nb::cast(empty_tensor(device_, type.dtype, type.shape));
    const TensorObject* const tensor = nb::inst_ptr<TensorObject>(output.result);
    output.memory = {tensor->array, tensor};
  }

  void adopt(nb::handle given, const TensorType& type, std::size_t index, Output& output) const {
    output.result = nb::borrow(given);
    Operand& memory = output.memory = memory_of(given);
    if (!memory) wrong_type("out must hold arrays or tensors, not {}", class_of(given));
    require(memory.derived_forms() == nullptr, "{}: out is a constant tensor", function_.name);
    const auto check_type = [&](const auto& shape) {
      require(memory.dtype() == type.dtype && std::ranges::equal(shape, type.shape),
              "{}: output {} is {}{}, but out has {}{}", function_.name, index, type.dtype, type.shape, memory.dtype(),
              shape);
    };
    if (!memory.array.is_valid()) return check_type(memory.on_gpu()->shape());
    check_type(shape_of(memory.array));
    require(PyArray_ISWRITEABLE(raw(memory.array)), "{}: out is read-only", function_.name);
    if (!is_usable(memory.array, true)) {
      output.copied_to = std::exchange(memory.array, empty_array(type.dtype, type.shape));
    }
  }

  nb::object finish(std::span<Output> outputs) const {
    for (const Output& output : outputs) {
      const nb::object& written = output.memory.array;
      if (written.is_valid() && is_packed(dtype_of_array(written))) unpack_into(written, PyArray_DATA(raw(written)));
      if (output.copied_to.is_valid() && PyArray_CopyInto(raw(output.copied_to), raw(output.memory.array)) < 0) {
        nb::raise_python_error();
      }
    }
    if (outputs.size() == 1 && !arguments_.schema().outputs.back().variadic) return std::move(outputs[0].result);
    nb::object results = owned(PyTuple_New(std::ssize(outputs)));
    for (Py_ssize_t i = 0; Output& output : outputs) PyTuple_SetItem(results.ptr(), i++, output.result.release().ptr());
    return results;
  }

  const OperatorFunction& function_;
  Arguments& arguments_;
  SmallArray<Operand, 8> input_storage_;
  nb::object out_;
  bool out_is_tuple_ = false;
  std::size_t out_count_ = 0;
  nb::handle device_;
  DeviceObject* target_ = nullptr;
  bool returns_tensors_ = false;
};

}  // namespace

nb::object call(const OperatorFunction& function, Arguments& arguments) { return Call(function, arguments).run(); }

}  // namespace opkiln::python
