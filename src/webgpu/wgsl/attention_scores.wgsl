// No query before `end` sees this key or a later one. It does not cut a vector of keys in two.
fn end_of_keys(end: u32) -> u32 {
  let seen = min(u.first_query + end, u.last_query + 1u) + u.diagonal;
  return min((seen + 3u) & ~3u, u.keys);
}

// The scores that a query gives four keys from a multiple of 4 on.
fn scores_of(batch: u32, any_query: u32, key: u32, products: Quad) -> Quad {
  let query = min(any_query, u.queries - 1u);
  var scores = products * u.scale;
  $adjust
  let last_key = min(u.first_query + $coordinate + u.diagonal, u.keys - 1u);
  return select(Quad(u.hidden), scores, key + vec4(0u, 1u, 2u, 3u) <= vec4(last_key));
}
