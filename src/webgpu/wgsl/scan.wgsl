// A workgroup scans one part of u.slots lines. In each step, each of a line's u.lanes invocations takes u.share
// consecutive elements, and learns through workgroup memory what comes before them.
alias Lane = $lane;

var<workgroup> totals: array<Lane, 512>;

fn element_at(position: u32) -> Lane {
  let raw = load_element(position);
  return $from_raw;
}

fn to_raw(value: Lane) -> $raw {
  return $to_raw;
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let index = group.y * u.groups_across + group.x;
  if (index >= u.groups) {
    return;
  }
  let lane = (local / u.lane_stride) % u.lanes;
  let line = (index / u.parts) * u.slots + (local / u.slot_stride) % u.slots;
  let part = index % u.parts;
  let outer = line / u.inner;
  let origin = outer * u.length * u.inner + line % u.inner;
  let part_index = (outer * u.parts + part) * u.inner + line % u.inner;
  let exists = line < u.lines;

  var carry = u.identity;
  if (exists) {
    $load_carry
  }
  // What the earlier steps come to. It is kept apart from the carry, beside which it could be rounded away.
  var so_far = u.identity;
  // The two halves of `totals` take turns, so that one barrier serves each exchange.
  var side = 0u;
  for (var step = 0u; step < u.steps; step++) {
    let begin = ((part * u.steps + step) * u.lanes + lane) * u.share;
    let end = select(0u, min(begin + u.share, u.length), exists);
    var total = u.identity;
    for (var i = begin; i < end; i++) {
      total = $combine(total, element_at(origin + i * u.inner));
    }
    for (var distance = 1u; distance < u.lanes; distance <<= 1u) {
      totals[side + local] = total;
      workgroupBarrier();
      if (lane >= distance) {
        total = $combine(totals[side + local - distance * u.lane_stride], total);
      }
      side ^= 256u;
    }
    totals[side + local] = total;
    workgroupBarrier();
    var before = so_far;
    if (lane > 0u) {
      before = $combine(before, totals[side + local - u.lane_stride]);
    }
    so_far = $combine(so_far, totals[side + local + (u.lanes - 1u - lane) * u.lane_stride]);
    side ^= 256u;

    for (var i = begin; $stores_elements && (i < end); i++) {
      let after = $combine(before, element_at(origin + i * u.inner));
      store_output(origin + i * u.inner, to_raw($combine(carry, $result)));
      before = after;
    }
  }
  if (!$stores_elements && exists && (lane == 0u)) {
    store_output(part_index, to_raw(so_far));
  }
}
