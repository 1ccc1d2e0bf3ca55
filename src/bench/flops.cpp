#include "bench/flops.hpp"

#include "core/shape.hpp"

namespace opkiln::bench {
namespace {

std::int64_t integer_of(const Operator& op, const std::string& attribute) {
  const auto found = op.attributes.find(attribute);
  return found == op.attributes.end() ? 0 : std::get<std::int64_t>(found->second);
}

double count_of(const Shape& shape, std::size_t skipped = 0) {
  return static_cast<double>(element_count(std::span(shape).subspan(skipped)));
}

// The mean number of keys that a query sees.
double keys_of(const Operator& op, const Plan& plan) {
  const auto tokens = [](const TensorType& type) { return type.shape[type.shape.size() - 2]; };
  const std::int64_t queries = tokens(plan.input_types()[0]);
  const std::int64_t recent = tokens(plan.input_types()[1]);
  const std::int64_t keys = plan.output_types().size() > 1 ? tokens(plan.output_types()[1]) : recent;
  if (integer_of(op, "is_causal") == 0 || queries == 0) return static_cast<double>(keys);
  double hidden = 0;
  for (std::int64_t query = 0; query < std::min(queries, recent); ++query)
    hidden += static_cast<double>(recent - query - 1);
  return static_cast<double>(keys) - hidden / static_cast<double>(queries);
}

}  // namespace

double flops_of(const Operator& op, const Plan& plan) {
  const auto input = [&](std::size_t index) -> const Shape& { return plan.input_types()[index].shape; };
  const double outputs = count_of(plan.output_types()[0].shape);
  if (op.name.find("MatMul") != std::string::npos) return 2 * outputs * static_cast<double>(input(0).back());
  if (op.name == "Gemm") return 2 * outputs * static_cast<double>(input(0)[integer_of(op, "transA") != 0 ? 0 : 1]);
  if (op.name == "Conv" || op.name == "ConvInteger" || op.name == "DeformConv")
    return 2 * outputs * count_of(input(1), 1);
  if (op.name == "QLinearConv") return 2 * outputs * count_of(input(3), 1);
  if (op.name == "ConvTranspose") return 2 * count_of(input(0)) * count_of(input(1), 1);
  if (op.name == "Attention") return 2 * (count_of(input(0)) + outputs) * keys_of(op, plan);
  return 0;
}

}  // namespace opkiln::bench
