// Each output, or each part of one, is folded by a team of $lanes invocations, whose states then merge.
var<workgroup> results: array<$result_type, $slots>;

// Folds the share of one lane, of the elements from `begin` to `end` along the length.
fn fold_share(output: u32, begin: u32, end: u32, lane: u32) -> State {
  const lanes = $lanes;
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

fn work(index: u32, local: u32) {
  const slots = $slots;
  let slot = $slot;
  let lane = $lane;
  var part = 0u;
  var group_output = u.first_output + index * slots;
  var begin = 0u;
  var end = u.length;
  if ($in_parts) {
    part = u.first_part + index % u.parts_here;
    group_output = u.first_output + (index / u.parts_here) * slots;
    let in_band = (part % u.parts_in_band) * u.part_length;
    begin = (part / u.parts_in_band) * u.band + in_band;
    end = begin + min(u.part_length, u.band - in_band);
  }
  let output = group_output + slot;

  var state = fold_start();
  if (output < u.end_output) {
    state = fold_share(output, begin, end, lane);
  }
  state = merge_lanes(state, local);
  $store
}

$entry_point
