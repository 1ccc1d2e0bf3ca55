// Each invocation folds $rows by $columns neighbouring windows. Coordinates before the input wrap around, past its end.
@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let index = (group.y * u.groups_across + group.x) * 256u + local;
  if (index >= u.blocks) {
    return;
  }
  let band = over_across(index);
  let slice = over_down(band);
  let batch = over_slices(slice);
  let x = u.first_x + (index - band * u.across) * $columns;
  let y = u.first_y + (band - slice * u.down) * $rows;
  let z = u.first_z + slice - batch * u.slices;
  $start
  // Counts the taps that are not written out.
  var tap = vec3(0u);
  for (var turn = 0u; turn < $turns; turn++) {
    let front = z * u.stride_z + tap.z * u.dilation_z - u.pad_z;
    let top = y * u.stride_y + tap.y * u.dilation_y - u.pad_y;
    let left = x * u.stride_x + tap.x * u.dilation_x - u.pad_x;
    let inside = front < u.input_z;
    let slice_at = u.input_start + (plane * u.input_z + front) * u.input_y * u.input_x;
    $loads
    $folds
    tap.x += 1u;
    tap = select(tap, vec3(0u, tap.y + 1u, tap.z), tap.x == u.turns_x);
    tap = select(tap, vec3(0u, 0u, tap.z + 1u), tap.y == u.turns_y);
  }
  let position = ((plane * u.output_z + z) * u.output_y + y) * u.output_x + x;
  $store
}
