var<workgroup> weights: array<array<Quad, $key_lanes>, $keys / 4u>;

// A workgroup takes $few queries through $keys keys.
fn work(index: u32, local: u32) {
  let part = index / u.blocks % u.parts;
  let batch = index / u.blocks / u.parts;
  let first_query = index % u.blocks * $few;
  let first_row = batch * u.queries + first_query;
  let first_key = part * $keys;
  let end_key = min(first_key + $keys, end_of_keys(first_query + $few));

  // A team takes four keys, and then each of its lanes their scores for one of the queries.
  let key = first_key + local / $key_lanes * 4u;
  let own = local % $key_lanes;
  $score
  let scores = scores_of(batch, first_query + own, key, products);
  let highest = max(max(max(scores.x, scores.y), max(scores.z, scores.w)), lowest);
  let top = merge_lanes_top(State_top(highest), local).s0;
  let weight = exp(scores - top);
  weights[local / $key_lanes][own] = weight;
  let total = merge_lanes_total(State_total((weight.x + weight.y) + (weight.z + weight.w)), local).s0;
  if ((local < $few) & (first_query + local < u.queries)) {
    save(first_row + local, part, u.quads, Quad(top, total, 0.0, 0.0));
  }

  // A team takes a quad of the values' depth.
  for (var first_quad = 0u; first_quad < u.quads; first_quad += $value_slots) {
    workgroupBarrier();
    let quad = first_quad + local % $value_slots;
    $weigh
    if ((local < $value_slots) & (quad < u.quads)) {
      $save
    }
  }
}

$entry_point
