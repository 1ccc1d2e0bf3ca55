// Every stage of a sort cuts each row of u.length items into u.spans spans of u.span, and writes the first u.kept of
// each in order, to rows of u.next_length. No two items of a row are equal, so an item's rank is its place.
struct Item {
  key: Key,
  position: u32,
}

// Unsigned integers that order as the elements do.
fn key_of_float32(raw: u32) -> u32 {
  let magnitude = raw & 0x7FFFFFFFu;
  return select(0x80000000u + select(magnitude, 0u - magnitude, raw > magnitude), 0xFFFFFFFFu, magnitude > 0x7F800000u);
}

fn key_of_int32(raw: u32) -> u32 {
  return raw ^ 0x80000000u;
}

fn key_of_int64(raw: vec2<u32>) -> vec2<u32> {
  return raw ^ vec2(0u, 0x80000000u);
}

fn precedes(a: Item, b: Item) -> bool {
  return select(is_below(a.key, b.key), (a.position < b.position), all(a.key == b.key));
}

fn keep(row: u32, span: u32, rank: u32, item: Item) {
  if (rank < u.kept) {
    store_item(row * u.next_length + span * u.kept + rank, item);
  }
}
