// Each row is held in the registers of 2^u.lane_bits invocations, from its first step to its last.
@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let index = group.y * u.groups_across + group.x;
  if (index >= u.groups) {
    return;
  }
  let lanes = 1u << u.lane_bits;
  let lane = local & (lanes - 1u);
  let row = u.first_row + (index << (8u - u.lane_bits)) + (local >> u.lane_bits);
  $body
}
