// Each row marks its place: first with 0, and in a second dispatch with its number, of which the highest stays.
@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let row = (group.y * u.groups_across + group.x) * 256u + local;
  if (row >= u.rows) {
    return;
  }
  let place = load_place(row);
  if (place < u.output_rows) {
    $mark
  }
}
