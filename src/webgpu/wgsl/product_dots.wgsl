// A team computes $few by 4 sums, over one part of the depth.
fn work(index: u32, local: u32) {
  let team = index * $slots + $slot;
  let band = over_across(team);
  let matrix = over_down(band);
  let batch = over_parts(matrix);
  let first_column = (team - band * u.across) * 4u;
  let first_row = (band - matrix * u.down) * $few;
  let part = matrix - batch * u.parts;
  let begin = part * u.part_length;
  let end = select(begin, min(begin + u.part_length, u.depth), team < u.teams);
  $multiply
  if (($lane == 0u) & (team < u.teams)) {
    $store
  }
}

$entry_point
