// Each row is held in the registers of a team of $lanes invocations, from its first step to its last.
fn work(index: u32, local: u32) {
  let lane = $lane;
  let row = u.first_row + index * $slots + $slot;
  // Teams past the end do the last row again, and store nothing.
  let held_row = min(row, u.end_row - 1u);
  $body
}

$entry_point
