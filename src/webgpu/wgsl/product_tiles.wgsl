alias Quad = vec4<$lane>;

// A workgroup computes $height by $width sums, over one part of the depth.
@compute @workgroup_size($invocations)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let index = group.y * u.groups_across + group.x;
  if (index >= u.groups) {
    return;
  }
  let band = over_down(index);
  let matrix = over_across(band);
  let batch = over_parts(matrix);
  let first_row = (index - band * u.down) * $height;
  let first_column = (band - matrix * u.across) * $width;
  let part = matrix - batch * u.parts;
  let begin = part * u.part_length;
  let end = min(begin + u.part_length, u.depth);
  $place
  $multiply
  $store
}
