// Geometry of boxes [x0, y0, x1, y1], in fractions of the picture.

const SMALLEST = 0.001;
const STEP_ASIDE = 0.04;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const rounded = (box) => box.map((edge) => Math.round(edge * 1e5) / 1e5);

export const sizeOf = ([x0, y0, x1, y1]) => [x1 - x0, y1 - y0];

export const areaOf = (box) => sizeOf(box).reduce((width, height) => width * height);

export const sameBox = (one, other) => one.every((edge, at) => Math.abs(edge - other[at]) < 1e-4);

export const contains = ([x0, y0, x1, y1], [x, y]) => x0 <= x && x <= x1 && y0 <= y && y <= y1;

/** The share of `box` that lies inside `other`. */
export function covered(box, other) {
  const common = (at) => Math.max(Math.min(box[at + 2], other[at + 2]) - Math.max(box[at], other[at]), 0);
  return (common(0) * common(1)) / areaOf(box);
}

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

/** `box`, or the nearest place aside from it where it hides none of `taken`, if there is one. */
export function apartFrom(taken, box) {
  const hides = (place, other) => place.every((edge, at) => Math.abs(edge - other[at]) < STEP_ASIDE / 2);
  for (let distance = 0; distance < 1; distance += STEP_ASIDE) {
    for (const [across, down] of [
      [1, 1],
      [-1, -1],
      [1, -1],
      [-1, 1],
    ]) {
      const place = shifted(box, across * distance, down * distance);
      if (!taken.some((other) => hides(place, other))) return place;
    }
  }
  return box;
}

/** The size of a middling box of a class in some layouts, or else of any class. */
export function usualSize(layouts, label) {
  const all = layouts.flatMap(({ objects }) => objects);
  const alike = all.filter((each) => each.label === label);
  const sorted = (alike.length ? alike : all).map(({ box }) => box).sort((a, b) => areaOf(a) - areaOf(b));
  return sorted.length ? sizeOf(sorted[sorted.length >> 1]) : [0.25, 0.25];
}
