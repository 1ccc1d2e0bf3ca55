// A workgroup deals its span into u.hands hands, and finds the first of each. The u.kept-th of those is a bar that only
// items of u.kept hands can reach. These candidates are then ranked by counting.
// Loops take several items a turn, since one at a time they would spend most of it waiting for memory.
var<workgroup> items: array<Item, $room + 8u>;
var<workgroup> bar: Item;
var<workgroup> candidates: atomic<u32>;

// Follows every real item, and differs for each number under 256.
fn blank(number: u32) -> Item {
  return Item(~Key(), 0xFFFFFF00u + number);
}

fn first_of(a: Item, b: Item) -> Item {
  if (precedes(a, b)) {
    return a;
  }
  return b;
}

fn count_four(at: u32, item: Item) -> u32 {
  return u32(precedes(items[at], item)) + u32(precedes(items[at + 1u], item)) + u32(precedes(items[at + 2u], item)) +
         u32(precedes(items[at + 3u], item));
}

// Looks at the items up to the next multiple of 8.
fn rank_among(item: Item, count: u32) -> u32 {
  var rank = 0u;
  for (var i = 0u; i < count; i += 8u) {
    rank += count_four(i, item) + count_four(i + 4u, item);
  }
  return rank;
}

// An invocation's next four items. Past the end, they are its first one again.
fn load_four(row: u32, at: u32, end: u32) -> array<Item, 4> {
  return array(load_item(row, at), load_item(row, select(at, at + 256u, at + 256u < end)),
               load_item(row, select(at, at + 512u, at + 512u < end)),
               load_item(row, select(at, at + 768u, at + 768u < end)));
}

fn offer(item: Item, exists: bool) {
  if (exists & !precedes(bar, item)) {
    let slot = atomicAdd(&candidates, 1u);
    items[slot] = item;
  }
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

  var own = blank(local);
  for (var at = span * u.span + local; at < end; at += 1024u) {
    let four = load_four(row, at, end);
    own = first_of(own, first_of(first_of(four[0], four[1]), first_of(four[2], four[3])));
  }
  items[local] = own;
  workgroupBarrier();
  // A hand is the items of the invocations that are a multiple of u.hands apart.
  var best = own;
  if (local < u.hands) {
    for (var other = local + u.hands; other < 256u; other += u.hands) {
      best = first_of(best, items[other]);
    }
    items[local] = best;
  }
  workgroupBarrier();
  if ((local < u.hands) && (rank_among(best, u.hands) + 1u == u.kept)) {
    bar = best;
    atomicStore(&candidates, 0u);
  }
  workgroupBarrier();
  for (var at = select(span * u.span + local, end, precedes(bar, own)); at < end; at += 1024u) {
    let four = load_four(row, at, end);
    offer(four[0], true);
    offer(four[1], at + 256u < end);
    offer(four[2], at + 512u < end);
    offer(four[3], at + 768u < end);
  }
  workgroupBarrier();
  let count = atomicLoad(&candidates);
  if (local < 8u) {
    items[count + local] = blank(local);
  }
  workgroupBarrier();
  for (var i = local; i < count; i += 256u) {
    keep(row, span, rank_among(items[i], count), items[i]);
  }
}
