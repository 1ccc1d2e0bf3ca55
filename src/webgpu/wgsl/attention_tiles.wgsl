// A workgroup takes $queries queries through their keys, $keys at a time, for $values of the values' depth. Weights are
// relative to each query's top score so far, and what has been summed is scaled down when that rises.
@compute @workgroup_size($invocations)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let index = group.y * u.groups_across + group.x;
  if (index >= u.groups) {
    return;
  }
  let tile = index / u.value_tiles;
  let batch = tile % u.heads;
  let first_value = index % u.value_tiles * $values;
  // The last queries see the most keys, so they start first.
  let first_query = (u.query_tiles - 1u - tile / u.heads) * $queries;
  let keys = end_of_keys(first_query + $queries);
  $place
  $start
  for (var first_key = 0u; first_key < keys; first_key += $keys) {
    let end_key = min(first_key + $keys, keys);
    $multiply_keys
    // The queries' tile is free now, for the top scores of each invocation.
    $score
    workgroupBarrier();
    $weigh
    workgroupBarrier();
    $multiply_values
  }
  $share_totals
  workgroupBarrier();
  $divide
  $store
}
