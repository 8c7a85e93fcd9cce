// The gestures on the picture, which select, move, resize, draw and erase boxes, or pan the view.

import { between, contains, shifted } from "./boxes.js";
import { distance, follow, slop } from "./gesture.js";
import { find } from "./page.js";
import { withErased, withObject } from "./scene.js";

const DOUBLE_CLICK_MS = 400;

export class Stage {
  #element = find("#stage");
  #stop = null; // cancels the gesture in progress
  #lastClick = null;
  #editor;

  constructor(editor) {
    const { work, outlines, viewport } = (this.#editor = editor);
    this.#element.addEventListener("pointerdown", (event) => this.#press(event), { capture: true });
    this.#element.onpointermove = (event) => this.pressed || this.#hover(event);
    this.#element.onpointerleave = () => this.hover(null);
    // Left alone, a quick swipe ends in an unseen fling, and Chromium spends the next tap on stopping that.
    this.#element.addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });
    outlines.handles.on("transform", () => {
      const box = between(...outlines.heldCorners().map((corner) => viewport.toFractions(corner)));
      work.preview(withObject(work.scene, work.selected, { box }));
    });
  }

  /** A pointer is down on the stage, so a drag may be about to start. */
  get pressed() {
    return Boolean(this.#stop);
  }

  /** Undo the gesture in progress, and ignore the rest of it. */
  cancel() {
    this.#stop?.();
  }

  hover(index) {
    const { outlines } = this.#editor;
    if (outlines.hovered === index) return;
    outlines.hovered = index;
    outlines.render();
  }

  #hover(event) {
    const { view, viewport, outlines } = this.#editor;
    const point = viewport.locate(event);
    this.hover(view.tool === "select" ? (outlines.objectsAt(point)[0] ?? null) : null);
    this.#element.style.cursor = view.panning ? "grab" : this.#grabbed(point) === null ? "crosshair" : "move";
  }

  /** The object that a drag from this point moves: the selected one wherever it is, else the smallest. */
  #grabbed(point) {
    const { work, view, outlines } = this.#editor;
    const there = outlines.objectsAt(point);
    if (there.includes(work.selected)) return work.selected;
    return view.tool === "select" ? (there[0] ?? null) : null;
  }

  #press(press) {
    const { work, outlines, queue } = this.#editor;
    if (!press.isPrimary) return this.cancel(); // a second finger makes it a pinch
    if (press.button > 1 || this.pressed) return;
    document.activeElement.blur(); // the keys now belong to the box, not to a field
    work.commit();
    const gesture = this.#gestureFrom(press);
    const finish = (conclude) => {
      this.#stop = outlines.gap = null;
      outlines.handles.stopTransform();
      conclude();
    };
    this.#stop = follow(press, {
      ...gesture,
      end() {
        gesture.end?.();
        finish(() => work.commit());
      },
      cancel: () => finish(() => work.cancel()),
    });
    queue.pauseThumbnails(true);
  }

  #gestureFrom(press) {
    const { view, viewport, outlines } = this.#editor;
    const point = viewport.locate(press);
    if (press.button || view.panning) return this.#pan(press);
    if (outlines.handleAt(point)) return { drag() {} }; // Konva follows its own handles
    const grabbed = this.#grabbed(point);
    return grabbed === null ? this.#draw(press, point) : this.#move(press, point, grabbed);
  }

  #pan(press) {
    let last = press;
    return {
      drag: (event) => {
        this.#editor.viewport.panBy(event.x - last.x, event.y - last.y);
        last = event;
      },
    };
  }

  #move(press, point, index) {
    const { work, viewport } = this.#editor;
    const { box } = work.scene.objects[index];
    const [width, height] = viewport.extent;
    work.select(index);
    return {
      drag({ x, y }) {
        const moved = shifted(box, (x - press.x) / width, (y - press.y) / height);
        work.preview(withObject(work.scene, index, { box: moved }));
      },
      click: () => this.#click(press, point),
    };
  }

  /** A drag from anywhere but a box draws a new one, or erases. While it is only a speck, it does nothing. */
  #draw(press, point) {
    const { work, view, viewport, outlines } = this.#editor;
    const { scene } = work;
    const added = this.#editor.newObject();
    work.select(null);
    return {
      drag: (event) => {
        const box = between(viewport.toFractions(point), viewport.toFractions(viewport.locate(event)));
        const [left, top, right, bottom] = viewport.toEasel(box);
        const sides = [right - left, bottom - top];
        const speck = Math.min(...sides) < 4 || Math.max(...sides) < 1.5 * slop(press);
        outlines.gap = view.tool === "erase" && !speck ? box : null;
        if (speck) work.preview(scene, null);
        else if (outlines.gap) work.preview(withErased(scene, box));
        else this.#editor.previewNew({ ...added, box }, scene);
      },
      click: () => this.#click(press, point),
      end: () => {
        if (work.object && this.#lastClick !== press) view.tool = "select"; // only clicks go on placing
      },
    };
  }

  /** With the draw tool a click places an object. Otherwise it selects one, and a double click relabels it. */
  #click(press, point) {
    const { work, view, viewport, outlines } = this.#editor;
    const last = this.#lastClick;
    const double =
      last && press.timeStamp - last.timeStamp < DOUBLE_CLICK_MS && distance(press, last) < slop(press);
    this.#lastClick = press;
    if (view.tool === "draw") {
      const centre = viewport.toFractions(point);
      if (!double && contains([0, 0, 1, 1], centre)) this.#editor.previewNew(this.#editor.newObject(centre));
    } else if (view.tool === "select") {
      work.select(outlines.objectsAt(point)[0] ?? null);
      if (double) this.#editor.relabel();
    }
  }
}
