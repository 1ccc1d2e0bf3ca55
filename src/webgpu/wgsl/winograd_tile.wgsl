// The first of a tile's 4 by 4 outputs: its place in its image, and its column of the convolution as a product.
struct Tile {
  y: u32,
  x: u32,
  column: u32,
}

fn tile_of(number: u32) -> Tile {
  let band = over_across(number);
  let image = over_down(band);
  let y = (band - image * u.down) * 4u;
  let x = (number - band * u.across) * 4u;
  return Tile(y, x, (image * u.output_y + y) * u.output_x + x);
}
