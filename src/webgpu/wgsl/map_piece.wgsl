if (index < $groups) {
  let vector = index * 256u + local;
  if (vector < $vectors) {
    $loads
    $body
  }
  return;
}
index -= $groups;
