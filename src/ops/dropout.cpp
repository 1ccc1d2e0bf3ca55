#include "graph/indexing.hpp"
#include "ops/table.hpp"

namespace opkiln {
namespace {

// A uniform number from 0 up to 1 for each position: a hash of the position and the seed.
Expr uniform_at(const Value& position, std::int64_t seed) {
  Expr bits = Expr(position).to(DType::uint32) +
              Expr(static_cast<std::uint64_t>(seed) * 0x9E3779B97F4A7C15 >> 32, DType::uint32);
  for (const std::int64_t odd : {0x9E3779B1, 0xB5297A4D, 0x8DA6B343}) {
    bits = formula_of("bit_xor", {bits, formula_of("shift_right", {bits, 15})}) * odd;
  }
  return formula_of("shift_right", {bits, 8}).to(DType::float32) * 0x1p-24;
}

Values dropout(Node& node) {
  Builder& builder = node.builder();
  const Value& x = node.input(0);
  const std::int64_t seed = node.find<std::int64_t>("seed").value_or(0);
  const bool training = node.has("is_test") ? !node.flag("is_test") : node.has_input(2) && node.known_integer(2) != 0;
  const double ratio =
      training && node.has_input(1) ? to_double(node.known_number(1)) : node.find<double>("ratio").value_or(0.5);
  const DType mask_type = node.version() >= 10 ? DType::boolean : x.dtype;
  Values outputs = {x};
  Expr kept = Expr(1.0, DType::float32).broadcast_to(x.shape);
  if (training) {
    require(ratio >= 0 && ratio < 1, "ratio is {}, but must be from 0 up to 1", ratio);
    kept = formula_of("less_equal", {ratio, uniform_at(*coordinate({x.size()}, 0).reshaped(x.shape), seed)});
    outputs[0] = builder.map((Expr(x) * kept / (1 - ratio)).to(x.dtype));
  }
  if (node.wanted_outputs() > 1) outputs.push_back(builder.map(kept.to(mask_type)));
  return outputs;
}

const OperatorFamily family([]() -> OperatorTable { return {{"Dropout", dropout}}; });

}  // namespace
}  // namespace opkiln
