// Helpers on the bits of floats. A shader gets the functions that it names. Blank lines separate them.

// An integer that orders as x does, with both zeros equal. NaN goes to the end that `nan_side` (1 or -1) names, so with
// opposite sides for two operands, every comparison with it is false.
fn gradual_key(x: f32, nan_side: i32) -> i32 {
  let bits = bitcast<i32>(x);
  let magnitude = bits & 0x7FFFFFFF;
  return select(select(magnitude, -magnitude, bits < 0), nan_side * 0x7FFFFFFF, magnitude > 0x7F800000);
}

// C's fmod, by long division of the significands, 8 bits at a time.
fn exact_fmod(x: f32, y: f32) -> f32 {
  let a = bitcast<u32>(x) & 0x7FFFFFFFu;
  let b = bitcast<u32>(y) & 0x7FFFFFFFu;
  if (a >= 0x7F800000u || b > 0x7F800000u || b == 0u) {
    return bitcast<f32>(a | 0x7FC00000u);
  }
  if (a < b) {
    return x;
  }
  // Each is its significand times 2^scale, in units of the smallest subnormal.
  let a_scale = max(a >> 23u, 1u) - 1u;
  let b_scale = max(b >> 23u, 1u) - 1u;
  let divisor = b - (b_scale << 23u);
  var rest = (a - (a_scale << 23u)) % divisor;
  for (var left = a_scale - b_scale; left > 0u; left -= min(left, 8u)) {
    rest = (rest << min(left, 8u)) % divisor;
  }
  let shift = min(countLeadingZeros(rest) - 8u, b_scale);
  let magnitude = select((rest << shift) + ((b_scale - shift) << 23u), 0u, rest == 0u);
  return bitcast<f32>(magnitude | (bitcast<u32>(x) & 0x80000000u));
}
