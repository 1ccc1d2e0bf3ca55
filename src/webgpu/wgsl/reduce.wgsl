// Each output, or each part of one, is folded by 2^u.lane_bits invocations, whose states then merge as a tree.
var<workgroup> states: array<State, 256>;
var<workgroup> results: array<$result_type, 256>;

// Folds the share of one lane, of the elements from `begin` to `end` along the length.
fn fold_share(output: u32, begin: u32, end: u32, lane: u32) -> State {
  let lanes = 1u << u.lane_bits;
  var state = fold_start();
  $bounds
  careful = false;
  for (var step = first_step + lane; step < end_step; step += $unroll * lanes) {
    $unrolled_steps
  }
  careful = true;
  if (unusual) {
    state = fold_start();
    for (var step = first_step + lane; step < end_step; step += lanes) {
      $one_step
    }
  }
  return state;
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let index = group.y * u.groups_across + group.x;
  if (index >= u.groups) {
    return;
  }
  let slot_bits = 8u - u.lane_bits;
  let slot = $slot;
  let lane = $lane;
  let part = u.first_part + index % u.parts_here;
  let group_output = u.first_output + ((index / u.parts_here) << slot_bits);
  let output = group_output + slot;

  var state = fold_start();
  if (output < u.end_output) {
    let in_band = (part % u.parts_in_band) * u.part_length;
    let begin = (part / u.parts_in_band) * u.band + in_band;
    state = fold_share(output, begin, begin + min(u.part_length, u.band - in_band), lane);
  }
  for (var distance = (1u << u.lane_bits) >> 1u; distance > 0u; distance >>= 1u) {
    if ((lane >= distance) & (lane < 2u * distance)) {
      states[local] = state;
    }
    workgroupBarrier();
    if (lane < distance) {
      state = fold_merge(state, states[local + $lane_step]);
    }
  }
  $store
}
