// Operators that read a tensor at indices that another gives.
#include "graph/indexing.hpp"
#include "ops/table.hpp"

namespace opkiln {
namespace {

Values gather(Node& node) {
  const Value& data = node.input(0);
  const int axis = checked_axis(node.integer("axis"), data.rank());
  Value indices = node.input(1);
  const int index_rank = indices.rank();
  Shape shape = data.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  for (int i = axis + 1; i < data.rank(); ++i) indices = indices.unsqueezed(indices.rank());

  std::vector<Expr> at = coordinates(shape);
  at.insert(at.erase(at.begin() + axis, at.begin() + axis + index_rank),
            checked_index(indices, data.shape[axis], "Gather: indices"));
  return {node.builder().map(element_at(data, at).broadcast_to(shape))};
}

const OperatorFamily family([]() -> OperatorTable { return {{"Gather", gather}}; });

}  // namespace
}  // namespace opkiln
