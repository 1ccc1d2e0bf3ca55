// Without subgroup operations, each invocation is a subgroup of its own.
const subgroup_size = 1u;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let index = group.y * u.groups_across + group.x;
  if (index < u.groups) {
    work(index, local);
  }
}
