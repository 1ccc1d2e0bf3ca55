// Of some keys: the top score, and relative to that the total of the weights and the weighted sums.
struct State {
  s0: f32,
  s1: f32,
  s2: Quad,
}

fn fold_merge(a: State, b: State) -> State {
  let top = max(a.s0, b.s0);
  let kept = exp(vec2(a.s0, b.s0) - top);
  return State(top, a.s1 * kept.x + b.s1 * kept.y, a.s2 * kept.x + b.s2 * kept.y);
}
