// The fastest simple kernels found for moving memory: one 16-byte element for each invocation of a copy, and four for
// each of a read.
@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let index = group.y * u.groups_across + group.x;
  if (index >= u.groups) {
    return;
  }
  if ($copies) {
    output[index * 256u + local] = input[index * 256u + local];
  } else {
    let i = index * 1024u + local;
    let sum = input[i] + input[i + 256u] + input[i + 512u] + input[i + 768u];
    // Next to never true, but the compiler has to load everything to find out.
    if (sum.x + sum.y + sum.z + sum.w == 0x9E3779B9u) {
      output[0] = sum;
    }
  }
}
