#include "ops/table.hpp"

#include "ops/compact.hpp"

namespace opkiln {
namespace {

std::vector<OperatorTable (*)()>& families() {
  static std::vector<OperatorTable (*)()> list;
  return list;
}

const OperatorTable& operators() {
  static const OperatorTable& table = *[] {
    auto* all = new OperatorTable;
    for (const auto family : families()) all->merge(family());
    return all;
  }();
  return table;
}

}  // namespace

OperatorFamily::OperatorFamily(OperatorTable (*list)()) { families().push_back(list); }

std::string_view without_domain(std::string_view name) {
  constexpr std::string_view prefix = "ai.onnx.";
  return name.starts_with(prefix) ? name.substr(prefix.size()) : name;
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const auto& [name, lowering] : operators()) names.emplace_back(name);
  return names;
}

Values lower(const Operator& op, std::vector<std::optional<Value>> inputs, Builder& builder,
             const Evaluator& evaluate) {
  const Schema& schema = schema_of(op.name, op.opset);
  const auto row = operators().find(schema.name);
  if (row == operators().end()) unsupported("{} is not among opkiln's operators", schema.name);
  return in_context(schema.name, [&] {
    Node node(op, schema, std::move(inputs), builder, evaluate);
    for (std::size_t i = 0; i < node.input_count(); ++i) {
      if (node.has_input(i)) check_compact_support(schema.name, node.input(i).dtype);
    }
    Values outputs = row->second(node);
    node.check_all_read();
    require(op.outputs <= std::ssize(outputs), "{} outputs were asked for, but these attributes give {}", op.outputs,
            outputs.size());
    if (op.outputs > 0) outputs.resize(op.outputs);
    node.check_outputs(outputs);
    for (const Value& output : outputs) check_compact_support(schema.name, output.dtype);
    return outputs;
  });
}

}  // namespace opkiln
