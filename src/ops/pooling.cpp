#include "ops/norms.hpp"
#include "ops/table.hpp"

namespace opkiln {
namespace {

Values global_lp_pool(Node& node) {
  const Value& x = node.input(0);
  require(x.rank() >= 3, "X has shape {}, but needs a batch, a channel and a spatial axis", x.shape);
  const double p = node.version() == 1 ? node.real("p") : static_cast<double>(node.integer("p"));
  return {lp_norm(node.builder(), x, axes_from(2, x.rank()), p)};
}

const OperatorFamily family([]() -> OperatorTable { return {{"GlobalLpPool", global_lp_pool}}; });

}  // namespace
}  // namespace opkiln
