// For a transposed operand. A workgroup takes 32 positions down the axis along which that operand is consecutive, by 8
// runs of $width across the last axis; 32 neighbouring invocations take 8 by 4. Loads and stores then both use whole
// memory transactions.
@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let index = group.y * u.groups_across + group.x;
  let band = index / u.tiles_across;
  let plane = band / u.tiles_down;
  let column = (index - band * u.tiles_across) * 8u + (local & 3u) + ((local >> 3u) & 4u);
  let row = (band - plane * u.tiles_down) * 32u + ((local >> 2u) & 7u) + ((local >> 3u) & 24u);
  if ((index >= u.groups) | (column >= u.across) | (row >= u.down)) {
    return;
  }
  let vector = (((plane / u.between) * u.down + row) * u.between + plane % u.between) * u.across + column;
  $loads
  $body
}
