// Spans of up to 256 items, as many as fit in a workgroup. Each item counts those that precede it.
var<workgroup> items: array<Item, 256>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let slots = 256u / u.span;
  let slot = local / u.span;
  let index = (group.y * u.groups_across + group.x) * slots + slot;
  let row = index / u.spans;
  let span = index % u.spans;
  let count = min(u.span, u.length - span * u.span);
  let exists = (slot < slots) && (row < u.rows) && (local % u.span < count);
  if (exists) {
    items[local] = load_item(row, span * u.span + local % u.span);
  }
  workgroupBarrier();
  if (exists) {
    let item = items[local];
    var rank = 0u;
    for (var i = 0u; i < count; i++) {
      rank += u32(precedes(items[slot * u.span + i], item));
    }
    keep(row, span, rank, item);
  }
}
