// A workgroup owns u.span rows, which are whole groups of rivals, and u.columns of their columns. It links the rows
// that have the same place into chains, in order, and the invocation of a chain's first row then follows it.
const room = $room;
const none = 0xFFFFFFFFu;

var<workgroup> places: array<u32, room>;
// A hash table of lists, whose order depends on the run. Once they have been searched, `heads` holds the chains.
var<workgroup> heads: array<atomic<u32>, room>;
var<workgroup> lists: array<u32, room>;

fn bucket_of(place: u32) -> u32 {
  return (place * 0x9E3779B1u) / (0xFFFFFFFFu / room + 1u);
}

// The next row that has the same place, or `room`, times 2; plus 1 if this is the first that has it.
fn link_of(row: u32) -> u32 {
  let place = places[row];
  var next = room;
  var is_first = place < u.output_rows;
  for (var other = select(none, atomicLoad(&heads[bucket_of(place)]), is_first); other != none; other = lists[other]) {
    let is_rival = places[other] == place;
    is_first &= !(is_rival & (other < row));
    next = select(next, min(next, other), is_rival & (other > row));
  }
  return 2u * next + u32(is_first);
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let index = group.y * u.groups_across + group.x;
  if (index >= u.groups) {
    return;
  }
  let origin = (index / u.bands) * u.span;
  let rows = min(u.span, u.rows - origin);
  let first_column = (index % u.bands) * u.columns;
  let columns = min(u.columns, u.width - first_column);

  for (var row = local; row < room; row += 256u) {
    places[row] = select(none, load_place(origin + min(row, rows - 1u)), row < rows);
    atomicStore(&heads[row], none);
  }
  workgroupBarrier();
  for (var row = local; row < rows; row += 256u) {
    if (places[row] < u.output_rows) {
      lists[row] = atomicExchange(&heads[bucket_of(places[row])], row);
    }
  }
  workgroupBarrier();
  var links: array<u32, room / 256u>;
  for (var k = 0u; k < room / 256u; k++) {
    links[k] = link_of(k * 256u + local);
  }
  workgroupBarrier();
  for (var k = 0u; k < room / 256u; k++) {
    atomicStore(&heads[k * 256u + local], links[k]);
  }
  workgroupBarrier();

  for (var i = local; i < rows * columns; i += 256u) {
    var row = i / columns;
    if (atomicLoad(&heads[row]) % 2u == 1u) {
      let column = first_column + i % columns;
      let at = places[row] * u.width + column;
      var raw = $present;
      for (; row < room; row = atomicLoad(&heads[row]) / 2u) {
        raw = combine(raw, load_element((origin + row) * u.width + column));
      }
      store_output(at, raw);
    }
  }
}
