// For quotients of up to 2^20, whose estimate is right or 1 too low. NVIDIA's division has twice the instructions.
fn over_$name(x: u32) -> u32 {
  let estimate = u32(f32(x) * $inverse);
  return estimate + u32(x - estimate * $divisor >= $divisor);
}
