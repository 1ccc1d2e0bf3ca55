{
  let end_step = $end;
  var first = $begin + ($lane) * $run;
  // A turn uses what the last one loaded, so that all its loads are under way at once.
  $first_loads
  while (first < end_step) {
    $multiply
    first += $stride;
    if (first >= end_step) {
      break;
    }
    $loads
  }
}
