#include "ops/norms.hpp"
#include "ops/table.hpp"

namespace opkiln {
namespace {

Axes spatial_axes(const Value& x) {
  require(x.rank() >= 3, "X has shape {}, but needs a batch, a channel and a spatial axis", x.shape);
  return axes_from(2, x.rank());
}

Values global_average_pool(Node& node) {
  const Value& x = node.input(0);
  return {mean(node.builder(), x, spatial_axes(x), x.dtype)};
}

Values global_lp_pool(Node& node) {
  const Value& x = node.input(0);
  const double p = node.version() == 1 ? node.real("p") : static_cast<double>(node.integer("p"));
  return {lp_norm(node.builder(), x, spatial_axes(x), p, x.dtype)};
}

Values global_max_pool(Node& node) {
  const Value& x = node.input(0);
  return {extreme(node.builder(), x, spatial_axes(x), Extreme::largest, x.dtype)};
}

const OperatorFamily family([]() -> OperatorTable {
  return {
      {"GlobalAveragePool", global_average_pool}, {"GlobalLpPool", global_lp_pool}, {"GlobalMaxPool", global_max_pool}};
});

}  // namespace
}  // namespace opkiln
