{
  $locate
  let end_step = $end;
  var fetched = $begin;
  $first_fetch
  while (fetched < end_step) {
    $stash
    workgroupBarrier();
    // The next tiles are on their way while these are multiplied. Only a value that is carried into the next turn keeps
    // NVIDIA's compiler from moving its load down to its use.
    fetched += $depth;
    if (fetched < end_step) {
      $fetch
    }
    $multiply
    workgroupBarrier();
  }
}
