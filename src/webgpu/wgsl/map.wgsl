// Each invocation computes runs of $width consecutive elements.
@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let vector = u.first_vector + (group.y * u.groups_across + group.x) * 256u + local;
  if (vector >= u.first_vector + u.vector_step) {
    return;
  }
  $loads
  $body
}
