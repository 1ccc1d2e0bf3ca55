var<private> subgroup_size: u32;

// Invocations are numbered by subgroup, since nothing says how local_invocation_index relates to that.
@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(subgroup_size) size: u32,
        @builtin(subgroup_id) subgroup: u32, @builtin(subgroup_invocation_id) member: u32) {
  subgroup_size = size;
  let index = group.y * u.groups_across + group.x;
  if (index < u.groups) {
    work(index, subgroup * size + member);
  }
}
