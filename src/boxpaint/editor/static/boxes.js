// Geometry of boxes [x0, y0, x1, y1], in fractions of the picture.

const SMALLEST = 0.01;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const rounded = (box) => box.map((edge) => Math.round(edge * 1e5) / 1e5);

export const sizeOf = ([x0, y0, x1, y1]) => [x1 - x0, y1 - y0];

/** A box of that size with its corner as near to (x, y) as the frame allows. */
export function placed([x, y], size) {
  const [width, height] = size.map((side) => clamp(side, 1e-4, 1));
  [x, y] = [clamp(x, 0, 1 - width), clamp(y, 0, 1 - height)];
  return rounded([x, y, x + width, y + height]);
}

export const centred = ([x, y], size) => placed([x - size[0] / 2, y - size[1] / 2], size);

export const shifted = (box, dx, dy) => placed([box[0] + dx, box[1] + dy], sizeOf(box));

/** The box between two opposite corners, cut to the frame and never without area. */
export function between(...corners) {
  const [xs, ys] = [0, 1].map((axis) => corners.map((corner) => clamp(corner[axis], 0, 1)));
  const size = [xs, ys].map(([a, b]) => Math.max(Math.abs(a - b), SMALLEST));
  return placed([Math.min(...xs), Math.min(...ys)], size);
}

/** The size of a middling box of a class in some layouts. */
export function usualSize(layouts, label) {
  const alike = layouts.flatMap(({ objects }) => objects.filter((each) => each.label === label));
  const sorted = alike.map((each) => sizeOf(each.box)).sort((a, b) => a[0] * a[1] - b[0] * b[1]);
  return sorted[sorted.length >> 1] ?? [0.25, 0.25];
}
