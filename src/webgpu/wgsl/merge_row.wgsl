var<workgroup> states$n: array<State$n, 256>;

// Merges the states of a row's invocations, four at a time, and gives each of them the result.
fn merge_row$n(own: State$n, local: u32) -> State$n {
  let lanes = 1u << u.lane_bits;
  let lane = local & (lanes - 1u);
  var state = own;
  var width = lanes;
  states$n[local] = state;
  workgroupBarrier();
  while (width > 4u) {
    width >>= 2u;
    if (lane < width) {
      let pair = fold_merge$n(states$n[local + 2u * width], states$n[local + 3u * width]);
      state = fold_merge$n(fold_merge$n(state, states$n[local + width]), pair);
      states$n[local] = state;
    }
    workgroupBarrier();
  }
  state = states$n[local - lane];
  for (var i = 1u; i < width; i++) {
    state = fold_merge$n(state, states$n[local - lane + i]);
  }
  return state;
}
