var<private> reporting = true;

// An index from -size to size - 1 as one from 0 on. Any other is reported, and gives 0.
fn check_index(index: vec2<u32>, size: u32, code: u32) -> u32 {
  let wrapped = add_64(index, vec2(size & sign_word(index.y), 0u));
  let good = (wrapped.y == 0u) & (wrapped.x < size);
  if (!good & reporting) {
    // Only the first to report writes its index, so that the two words belong together.
    if (atomicMax(&errors[0], code) == 0u) {
      atomicStore(&errors[1], index.x);
      atomicStore(&errors[2], index.y);
      atomicStore(&errors[3], code);
    }
  }
  return select(0u, wrapped.x, good);
}
