// Several maps that do not depend on each other, each with a range of the workgroups.
@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  var index = group.y * u.groups_across + group.x;
  $pieces
}
