// A team of $lanes merges the parts of one quad of one query's result.
fn work(index: u32, local: u32) {
  let team = index * $slots + local % $slots;
  let row = team / u.quads;
  let quad = team - row * u.quads;
  let batch = row / u.queries;
  let query = row - batch * u.queries;
  var state = State(lowest, 0.0, Quad());
  for (var part = local / $slots; part < u.parts; part += $lanes) {
    let scale = restore(row, part, u.quads);
    state = fold_merge(state, State(scale.x, scale.y, restore(row, part, quad)));
  }
  state = merge_lanes(state, local);
  let sums = state.s2 * inverse_of(Quad(state.s1));
  if ((local < $slots) & (team < u.teams)) {
    $store
  }
}

$entry_point
