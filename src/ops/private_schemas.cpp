#include "ops/private_schemas.hpp"

namespace opkiln {

const std::vector<Schema>& private_schemas() {
  using enum Schema::AttributeType;
  static const auto& schemas = *[] {
    const std::vector floats = {DType::float32, DType::float16, DType::bfloat16, DType::float64};
    return new std::vector<Schema>{
        {.name = "SimplifiedLayerNormalization",
         .since_opset = 1,
         .doc = "Y = X / sqrt(mean(X^2) + epsilon) * scale, with the mean over the axes from `axis` on.",
         .inputs = {{"X", "The tensor to normalize.", "T", floats}, {"scale", "Broadcast to X.", "V", floats}},
         .outputs = {{"Y", "Of the shape of X and the type of scale.", "V", floats},
                     {"inv_std_var", "1 / sqrt(mean(X^2) + epsilon).", "U", floats, true}},
         .attributes = {{"axis", "The first axis to normalize over.", integer, false, std::int64_t{-1}},
                        {"epsilon", "Added to the mean square.", real, false, double{1e-5F}},
                        {"stash_type", "The element type of inv_std_var.", integer, false, std::int64_t{1}}}},
        {.name = "SwiGLU",
         .since_opset = 28,
         .doc = "Y = Swish(A) * B, where Swish(A) = A * sigmoid(alpha * A).",
         .inputs = {{"A", "The gate.", "T", floats}, {"B", "The value, of the same shape.", "T", floats}},
         .outputs = {{"Y", "Of the same shape and type.", "T", floats}},
         .attributes = {{"alpha", "Scales the argument of the sigmoid.", real, false, 1.0}}},
    };
  }();
  return schemas;
}

}  // namespace opkiln
