// Helpers on the bits of floats. A shader gets the functions that it names. Blank lines separate them.

// An integer that orders as x does, with both zeros equal. NaN goes to the end that `nan_side` (1 or -1) names, so with
// opposite sides for two operands, every comparison with it is false.
fn gradual_key(x: f32, nan_side: i32) -> i32 {
  let bits = bitcast<i32>(x);
  let magnitude = bits & 0x7FFFFFFF;
  return select(select(magnitude, -magnitude, bits < 0), nan_side * 0x7FFFFFFF, magnitude > 0x7F800000);
}
