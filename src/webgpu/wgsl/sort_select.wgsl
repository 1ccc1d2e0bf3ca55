// A workgroup deals its span to its invocations, and each finds the first of its hand. The u.kept-th of those is a bar
// that only items of u.kept hands can reach. These candidates are then ranked by counting.
var<workgroup> items: array<Item, $room>;
var<workgroup> bar: Item;
var<workgroup> candidates: atomic<u32>;

fn rank_among(item: Item, count: u32) -> u32 {
  var rank = 0u;
  for (var i = 0u; i < count; i++) {
    rank += u32(precedes(items[i], item));
  }
  return rank;
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let index = group.y * u.groups_across + group.x;
  if (index >= u.groups) {
    return;
  }
  let row = index / u.spans;
  let span = index % u.spans;
  let end = min((span + 1u) * u.span, u.length);

  // An empty hand holds an item that follows every real one.
  var best = Item(~Key(), 0xFFFFFF00u + local);
  for (var at = span * u.span + local; at < end; at += 256u) {
    let item = load_item(row, at);
    if (precedes(item, best)) {
      best = item;
    }
  }
  items[local] = best;
  workgroupBarrier();
  let hand_rank = rank_among(best, 256u);
  if (hand_rank + 1u == u.kept) {
    bar = best;
    atomicStore(&candidates, 0u);
  }
  workgroupBarrier();
  for (var at = span * u.span + local; (hand_rank < u.kept) && (at < end); at += 256u) {
    let item = load_item(row, at);
    if (!precedes(bar, item)) {
      let slot = atomicAdd(&candidates, 1u);
      items[slot] = item;
    }
  }
  workgroupBarrier();
  let count = atomicLoad(&candidates);
  for (var i = local; i < count; i += 256u) {
    keep(row, span, rank_among(items[i], count), items[i]);
  }
}
