#include "support/graphs.hpp"

#include "runtime/state.hpp"

namespace opkiln::testing {

Tensor run_graph(const Device& device, const std::vector<Tensor>& inputs,
                 const std::function<Value(Builder&, const Values&)>& build) {
  const std::shared_ptr<Backend>& backend = device.state().backend;
  Builder builder(backend->preferences());
  Values values;
  for (const Tensor& input : inputs) values.push_back(builder.input(input.type()));
  const Value output = build(builder, values);
  const Graph graph = std::move(builder).finish({output});
  return Plan(std::make_shared<Plan::State>(backend, graph, backend->compile(graph))).run(inputs)[0];
}

}  // namespace opkiln::testing
