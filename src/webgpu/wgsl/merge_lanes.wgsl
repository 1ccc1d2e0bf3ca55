var<workgroup> states$n: array<State$n, 256>;

// Merges the states of a team, and gives each of its lanes the result. Lanes are $stride invocations apart, and a team
// spans $span. Those of one subgroup trade registers, and the rest meet in workgroup memory, four at a time.
fn merge_lanes$n(own: State$n, local: u32) -> State$n {
  var state = own;
  $shuffles
  let step = max($stride, subgroup_size);
  var count = $span / step;
  if (count <= 1u) {
    return state;
  }
  let first = local & ~($span - $stride);
  states$n[local] = state;
  workgroupBarrier();
  while (count > 8u) {
    count >>= 2u;
    let quarter = count * step;
    if (local - first < quarter) {
      let pair = fold_merge$n(states$n[local + 2u * quarter], states$n[local + 3u * quarter]);
      state = fold_merge$n(fold_merge$n(state, states$n[local + quarter]), pair);
      states$n[local] = state;
    }
    workgroupBarrier();
  }
  state = fold_merge$n(states$n[first], states$n[first + step]);
  for (var i = 2u; i < count; i += 2u) {
    state = fold_merge$n(state, fold_merge$n(states$n[first + i * step], states$n[first + (i + 1u) * step]));
  }
  return state;
}
