// Where the picture lies on the easel: fitting, zooming and panning.

import { clamp } from "./boxes.js";
import { distance } from "./gesture.js";
import { find } from "./page.js";

const MARGIN = 16; // round the picture, where the handles of a box at its edge lie
const LARGEST_FIT = 768; // enlarging a small picture further only shows blur
const MOST_ENLARGED = 16;

export class Viewport {
  room = [1, 1]; // the easel's size
  corner = [0, 0]; // the picture's top left corner on the easel
  extent = [1, 1]; // the picture's size on the easel
  #pixels = [1, 1]; // the picture's own size
  #zoom = 1; // 1 fits the easel
  #fingers = new Map();
  #easel = find("#easel");
  #onchange;

  constructor(onchange) {
    this.#onchange = onchange;
    new ResizeObserver(([{ contentRect }]) => {
      this.room = [contentRect.width, contentRect.height];
      this.#place();
    }).observe(this.#easel);
    this.#easel.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.#easel.addEventListener("pointerdown", (event) => this.#touch(event), { capture: true });
    addEventListener("pointermove", (event) => this.#fingers.has(event.pointerId) && this.#pinch(event));
    for (const type of ["pointerup", "pointercancel"])
      addEventListener(type, ({ pointerId }) => this.#fingers.delete(pointerId));
  }

  /** The point of the picture that lies in the middle of the easel. */
  get middle() {
    return this.toFractions(this.room.map((side) => side / 2));
  }

  /** Fit a picture of this size, or the same one again. */
  fit(pixels = this.#pixels) {
    [this.#pixels, this.#zoom] = [pixels, 1];
    this.#place();
  }

  /** Zoom so that a point of the easel stays where it is. */
  zoomBy(factor, fixed = this.room.map((side) => side / 2)) {
    const zoom = clamp(this.#zoom * factor, 1, Math.max(MOST_ENLARGED / this.#fitting(), 1));
    this.corner = this.corner.map((edge, at) => fixed[at] + ((edge - fixed[at]) * zoom) / this.#zoom);
    this.#zoom = zoom;
    this.#place();
  }

  panBy(dx, dy) {
    this.corner = [this.corner[0] + dx, this.corner[1] + dy];
    this.#place();
  }

  /** Where a pointer is on the easel. */
  locate({ x, y }) {
    const { left, top } = this.#easel.getBoundingClientRect();
    return [x - left, y - top];
  }

  toFractions(point) {
    return point.map((value, at) => (value - this.corner[at]) / this.extent[at]);
  }

  toEasel(box) {
    return box.map((edge, at) => this.corner[at % 2] + edge * this.extent[at % 2]);
  }

  #fitting() {
    const fits = this.room.map((side, at) => Math.max(side - 2 * MARGIN, 1) / this.#pixels[at]);
    return Math.min(...fits, Math.max(LARGEST_FIT / Math.max(...this.#pixels), 1));
  }

  #place() {
    const scale = this.#fitting() * this.#zoom;
    this.extent = this.#pixels.map((side) => Math.max(Math.floor(side * scale), 1));
    this.corner = this.corner.map((edge, at) => {
      const spare = this.room[at] - this.extent[at];
      return spare >= 2 * MARGIN ? Math.round(spare / 2) : clamp(edge, spare - MARGIN, MARGIN);
    });
    const [left, top, width, height] = [...this.corner, ...this.extent].map((value) => `${value}px`);
    Object.assign(find("#frame").style, { left, top, width, height });
    find("#zoom").textContent = `${Math.round(100 * scale)}%`;
    this.#onchange();
  }

  /** A wheel zooms, and so does a pinch on a touchpad, which comes as a wheel with Ctrl in smaller steps. */
  #wheel(event) {
    event.preventDefault();
    if (event.buttons) return; // a drag measures from where it began
    const pixels = clamp(event.deltaY * (event.deltaMode ? 40 : 1) * (event.ctrlKey ? 5 : 1), -120, 120);
    this.zoomBy(Math.exp(-pixels / 500), this.locate(event));
  }

  #touch(event) {
    if (event.pointerType === "touch") this.#fingers.set(event.pointerId, event);
  }

  #pinch(event) {
    const before = this.#fingers.get(event.pointerId);
    const other = [...this.#fingers.values()].find((finger) => finger !== before);
    this.#fingers.set(event.pointerId, event);
    if (!other) return;
    const middle = { x: (before.x + other.x) / 2, y: (before.y + other.y) / 2 };
    this.zoomBy(distance(event, other) / Math.max(distance(before, other), 1), this.locate(middle));
    this.panBy((event.x - before.x) / 2, (event.y - before.y) / 2);
  }
}
