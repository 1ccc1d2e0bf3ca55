// A span is several sorted runs of u.run items. Each item finds by bisection how many of each run precede it.
@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let index = (group.y * u.groups_across + group.x) * 256u + local;
  let row = index / u.length;
  if (row >= u.rows) {
    return;
  }
  let at = index % u.length;
  let item = load_item(row, at);
  let span = at / u.span;
  let end = min((span + 1u) * u.span, u.length);
  var rank = at % u.run;
  for (var first = span * u.span; first < end; first += u.run) {
    var low = first;
    var high = select(min(first + u.run, end), first, first == at - at % u.run);
    while (low < high) {
      let middle = low + (high - low) / 2u;
      if (precedes(load_item(row, middle), item)) {
        low = middle + 1u;
      } else {
        high = middle;
      }
    }
    rank += low - first;
  }
  keep(row, span, rank, item);
}
