// Four sums as the convolution defines them.
fn sums_directly(batch: u32, row: u32, column: u32, local: u32) -> vec4<f32> {
  $directly
}

// An invocation turns the 36 products of one filter and one tile into its sums.
@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let index = (group.y * u.groups_across + group.x) * 256u + local;
  let stride = u.problems * u.filters * u.pitch;
  let line = over_pitch(index);
  let number = index - line * u.pitch;
  if ((index >= stride) | (number >= u.tiles)) {
    return;
  }
  let tile = tile_of(number);
  let batch = over_filters(line);
  let row = line - batch * u.filters;
  $transform
  var rows = mat4x4($rows);
  for (var y = 0u; y < min(4u, u.output_y - tile.y); y++) {
    var sums = rows[0];
    rows = mat4x4(rows[1], rows[2], rows[3], sums);
    // The transforms spread an infinity or a NaN over the whole tile, and may overflow where the sums do not.
    if (any((bitcast<vec4<u32>>(sums) & vec4(0x7F800000u)) == vec4(0x7F800000u))) {
      sums = sums_directly(batch, row, tile.column + y * u.output_x, local);
    }
    $store
  }
}
