// Each invocation writes one element, unless a later row has the same place.
fn has_later_rival(row: u32, place: u32) -> bool {
  for (var later = row + 1u; later % u.rivals != 0u; later++) {
    if (load_place(later) == place) {
      return true;
    }
  }
  return false;
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let position = (group.y * u.groups_across + group.x) * 256u + local;
  let row = position / u.width;
  if (row >= u.rows) {
    return;
  }
  let place = load_place(row);
  if ((place < u.output_rows) && $is_last) {
    store_output(place * u.width + position % u.width, load_element(position));
  }
}
