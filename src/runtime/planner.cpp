// A lowering may ask for values: an input's, or one that has to be computed first. Its plan then assumes the answers.
// The cache holds a plan under the call's key, and a plan that assumes other answers under that key followed by them.
#include "runtime/planner.hpp"

#include "core/error.hpp"
#include "ops/table.hpp"

namespace opkiln {
namespace {

using Assumption = Plan::State::Assumption;

class Planner {
 public:
  Planner(Device::State& device, const Operator& op, const std::vector<std::optional<TensorType>>& types,
          std::span<const Tensor> values)
      : device_(device), op_(op), types_(types), values_(values) {}

  Plan find_or_compile() {
    std::string key = plan_key(op_, types_);
    while (std::optional<Plan> cached = device_.plans.find(key)) {
      const std::vector<Assumption>& assumed = cached->state().assumptions;
      bool holds = true;
      while (holds && answers_.size() < assumed.size()) {
        const Assumption& assumption = assumed[answers_.size()];
        holds = same_elements(answers_.emplace_back(ask(assumption)), assumption.value);
      }
      if (holds) return *std::move(cached);
      for (; keyed_ < answers_.size(); ++keyed_) append_to_key(key, answers_[keyed_]);
    }
    Plan plan = compile();
    device_.plans.insert(std::move(key), plan, plan.state().constant_bytes);
    return plan;
  }

 private:
  // The inputs that are present, as plans take them. Those whose values are unknown are null.
  const std::vector<Tensor>& present() {
    for (std::size_t i = 0; !gathered_ && i < types_.size(); ++i) {
      if (types_[i]) present_.push_back(i < values_.size() ? values_[i] : Tensor());
    }
    gathered_ = true;
    return present_;
  }

  Tensor ask(const Assumption& question) {
    const bool known = question.computation ? std::ranges::all_of(present(), &Tensor::operator bool)
                                            : static_cast<bool>(present()[question.input]);
    require(known, "a plan for this operator depends on the values of {}, so it needs tensors and not only their types",
            question.name);
    return question.answer(present());
  }

  Plan::State finish(Builder builder, const Values& outputs) const {
    const Graph graph = std::move(builder).finish(outputs);
    return {device_.backend, graph, device_.backend->compile(graph)};
  }

  Plan compile() {
    Builder builder(device_.backend->preferences());
    std::vector<std::optional<Value>> inputs;
    inputs.reserve(types_.size());
    Values present_inputs;
    for (const auto& type : types_) {
      inputs.push_back(type ? std::optional(present_inputs.emplace_back(builder.input(normalized(*type))))
                            : std::nullopt);
    }
    std::vector<Assumption> assumptions;
    const auto evaluate = [&](const Value& value, std::string_view name) {
      Assumption assumption{std::string(name), static_cast<std::size_t>(std::ranges::find(present_inputs, value) -
                                                                        present_inputs.begin())};
      if (assumption.input == present_inputs.size())
        assumption.computation = Plan(std::make_shared<Plan::State>(finish(builder, {value})));
      assumption.value = (assumptions.size() < answers_.size() ? answers_[assumptions.size()] : ask(assumption)).copy();
      return assumptions.emplace_back(std::move(assumption)).value;
    };
    const Values outputs = lower(op_, std::move(inputs), builder, evaluate);
    auto state = std::make_shared<Plan::State>(
        in_context(without_domain(op_.name), [&] { return finish(std::move(builder), outputs); }));
    for (const Assumption& assumption : assumptions) state->constant_bytes += assumption.value.bytes();
    state->assumptions = std::move(assumptions);
    return Plan(std::move(state));
  }

  Device::State& device_;
  const Operator& op_;
  const std::vector<std::optional<TensorType>>& types_;
  std::span<const Tensor> values_;
  std::vector<Tensor> present_;
  bool gathered_ = false;
  std::vector<Tensor> answers_;
  std::size_t keyed_ = 0;  // How many of the answers the key has.
};

}  // namespace

Plan plan_for(Device::State& device, const Operator& op, const std::vector<std::optional<TensorType>>& types,
              std::span<const Tensor> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    require(!values[i] || (i < types.size() && types[i] && normalized(*types[i]) == values[i].type()),
            "the tensor for input {} does not have the type that is given for it", i);
  }
  return Planner(device, op, types, values).find_or_compile();
}

}  // namespace opkiln
