// Writes the 36 points of one channel of one filter.
fn transform_weights(place: u32) {
  let stride = u.problems * u.filters * u.channels;
  if (place >= stride) {
    return;
  }
  let line = over_channels(place);
  let batch = over_filters(line);
  let row = line - batch * u.filters;
  let channel = place - line * u.channels;
  $weights
}

// Likewise of one channel of one tile.
fn transform_image(place: u32) {
  let stride = u.problems * u.channels * u.pitch;
  if (place >= stride) {
    return;
  }
  let line = over_pitch(place);
  let batch = over_channels(line);
  let channel = line - batch * u.channels;
  let tile = tile_of(min(place - line * u.pitch, u.tiles - 1u));
  let top = tile.y - u.pad_y;
  let left = tile.x - u.pad_x;
  $images
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let index = group.y * u.groups_across + group.x;
  if (index < u.image_groups) {
    transform_image(index * 256u + local);
  } else {
    transform_weights((index - u.image_groups) * 256u + local);
  }
}
