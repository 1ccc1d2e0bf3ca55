alias Quad = vec4<f32>;

// No top score is less than this, so that a hidden key's weight is 0 even if every key is hidden.
const lowest = -0x1.fffffep127f;

// What turns weighted sums into means, or leaves them 0 if nothing had a weight.
fn inverse_of(totals: Quad) -> Quad {
  return 1.0 / select(totals, Quad(1.0), totals == Quad());
}
