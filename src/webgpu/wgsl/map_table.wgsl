// A function of one byte has 256 values, so each workgroup computes them once and looks the rest up.
var<workgroup> table: array<u32, 256>;

fn look_up(x: u32) -> u32 {
  return table[x & 0xFFu];
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let vector = u.first_vector + (group.y * u.groups_across + group.x) * 256u + local;
  $loads
  table[local] = element(local);
  workgroupBarrier();
  if (vector >= u.first_vector + u.vector_step) {
    return;
  }
  $body
}
