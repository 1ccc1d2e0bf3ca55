// 64-bit integers as vec2(low word, high word), and conversions that saturate. A shader gets the functions that it
// names. Blank lines separate them. No name may be a formula's, such as less_i64.

fn add_64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  let low = a.x + b.x;
  return vec2(low, a.y + b.y + u32(low < a.x));
}

fn subtract_64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return vec2(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn negate_64(a: vec2<u32>) -> vec2<u32> {
  return subtract_64(vec2(0u), a);
}

// The high word of a product.
fn multiply_high(a: u32, b: u32) -> u32 {
  let cross = (a >> 16u) * (b & 0xFFFFu) + (((a & 0xFFFFu) * (b & 0xFFFFu)) >> 16u);
  let other = (a & 0xFFFFu) * (b >> 16u) + (cross & 0xFFFFu);
  return (a >> 16u) * (b >> 16u) + (cross >> 16u) + (other >> 16u);
}

fn multiply_64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return vec2(a.x * b.x, multiply_high(a.x, b.x) + a.x * b.y + a.y * b.x);
}

fn below_u64(a: vec2<u32>, b: vec2<u32>) -> bool {
  return select((a.y < b.y), (a.x < b.x), a.y == b.y);
}

fn below_i64(a: vec2<u32>, b: vec2<u32>) -> bool {
  return below_u64(a ^ vec2(0u, 0x80000000u), b ^ vec2(0u, 0x80000000u));
}

fn sign_word(a: u32) -> u32 {
  return bitcast<u32>(bitcast<i32>(a) >> 31u);
}

fn magnitude_64(a: vec2<u32>) -> vec2<u32> {
  return select(a, negate_64(a), sign_word(a.y) != 0u);
}

// WGSL takes a shift modulo 32, so "by 32 - n" is done in two steps.
fn shift_left_64(a: vec2<u32>, n: u32) -> vec2<u32> {
  return select(vec2(a.x << n, (a.y << n) | ((a.x >> 1u) >> ~n)), vec2(0u, a.x << n), n >= 32u);
}

fn shift_down_u64(a: vec2<u32>, n: u32) -> vec2<u32> {
  return select(vec2((a.x >> n) | ((a.y << 1u) << ~n), a.y >> n), vec2(a.y >> n, 0u), n >= 32u);
}

fn shift_down_i64(a: vec2<u32>, n: u32) -> vec2<u32> {
  let sign = vec2(sign_word(a.y));
  return shift_down_u64(a ^ sign, n) ^ sign;
}

// Long division, a bit at a time, unless both fit in a word. b is not 0.
fn quotient_u64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  if ((a.y | b.y) == 0u) {
    return vec2(a.x / b.x, 0u);
  }
  var rest = a;
  var quotient = vec2(0u);
  for (var bit = i32(leading_zeros_64(b)) - i32(leading_zeros_64(a)); bit >= 0; bit--) {
    let part = shift_left_64(b, u32(bit));
    let fits = !below_u64(rest, part);
    rest = select(rest, subtract_64(rest, part), fits);
    quotient = shift_left_64(quotient, 1u) | vec2(u32(fits), 0u);
  }
  return quotient;
}

fn leading_zeros_64(a: vec2<u32>) -> u32 {
  return countLeadingZeros(a.y) + select(0u, countLeadingZeros(a.x), a.y == 0u);
}

fn quotient_i64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  let sign = vec2(sign_word(a.y ^ b.y));
  return subtract_64(quotient_u64(magnitude_64(a), magnitude_64(b)) ^ sign, sign);
}

fn wrapping_power_32(base: i32, exponent: i32) -> i32 {
  var result = 1;
  var square = base;
  for (var rest = bitcast<u32>(exponent); rest != 0u; rest >>= 1u) {
    result *= select(1, square, (rest & 1u) != 0u);
    square *= square;
  }
  return result;
}

fn wrapping_power_64(base: vec2<u32>, exponent: vec2<u32>) -> vec2<u32> {
  var result = vec2(1u, 0u);
  var square = base;
  for (var rest = exponent; any(rest != vec2(0u)); rest = shift_down_u64(rest, 1u)) {
    result = select(result, multiply_64(result, square), (rest.x & 1u) != 0u);
    square = multiply_64(square, square);
  }
  return result;
}

// Rounds once: the bits that do not fit in a word are kept as one sticky bit.
fn u64_to_f32(a: vec2<u32>) -> f32 {
  let excess = 32u - countLeadingZeros(a.y);
  let top = shift_down_u64(a, excess);
  let sticky = u32(any(shift_left_64(top, excess) != a));
  return f32(top.x | sticky) * bitcast<f32>((127u + excess) << 23u);
}

fn i64_to_f32(a: vec2<u32>) -> f32 {
  return bitcast<f32>(bitcast<u32>(u64_to_f32(magnitude_64(a))) | (a.y & 0x80000000u));
}

fn without_nan(x: f32) -> f32 {
  return select(x, 0.0, (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u);
}

// WGSL saturates at the last integer that is also a float, short of the type's own limit.
fn f32_to_i32(x: f32) -> i32 {
  return select(i32(without_nan(x)), 0x7FFFFFFF, without_nan(x) >= 0x1p31f);
}

fn f32_to_u32(x: f32) -> u32 {
  return select(u32(without_nan(x)), 0xFFFFFFFFu, without_nan(x) >= 0x1p32f);
}

fn f32_to_u64(x: f32) -> vec2<u32> {
  let bits = bitcast<u32>(max(without_nan(x), 0.0)) & 0x7FFFFFFFu;
  let exponent = bits >> 23u;
  let large = shift_left_64(vec2((bits & 0x7FFFFFu) | 0x800000u, 0u), exponent - 150u);
  return select(select(large, vec2(f32_to_u32(x), 0u), exponent < 150u), vec2(0xFFFFFFFFu), exponent > 190u);
}

fn f32_to_i64(x: f32) -> vec2<u32> {
  let sign = vec2(sign_word(bitcast<u32>(x)));
  let magnitude = f32_to_u64(bitcast<f32>(bitcast<u32>(x) & 0x7FFFFFFFu));
  return select(subtract_64(magnitude ^ sign, sign), vec2(0xFFFFFFFFu, 0x7FFFFFFFu) ^ sign, magnitude.y >= 0x80000000u);
}
