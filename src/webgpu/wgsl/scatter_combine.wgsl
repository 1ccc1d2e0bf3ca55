// The rows of each group have been sorted by place, and this dispatch takes u.count of each, from u.first on. The
// invocations of the first row that has a place combine all those that have it, in order.
fn place_at(origin: u32, rank: u32) -> u32 {
  return load_place(origin + load_order(origin + rank));
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let index = (group.y * u.groups_across + group.x) * 256u + local;
  let column = index % u.width;
  let origin = (index / u.width / u.count) * u.rivals;
  let first = u.first + (index / u.width) % u.count;
  if (origin >= u.rows) {
    return;
  }
  let place = place_at(origin, first);
  if ((place >= u.output_rows) || ((first > u.first) && (place_at(origin, first - 1u) == place))) {
    return;
  }
  var raw = load_output(place * u.width + column);
  for (var rank = first; (rank < u.first + u.count) && (place_at(origin, rank) == place); rank++) {
    raw = combine(raw, load_element((origin + load_order(origin + rank)) * u.width + column));
  }
  store_output(place * u.width + column, raw);
}
