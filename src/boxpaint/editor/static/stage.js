// The boxes over the picture, and the gestures that draw, move and resize them.

import { between, shifted } from "./boxes.js";
import { follow } from "./gesture.js";
import { find } from "./page.js";
import { withObject } from "./work.js";

const MARGIN = 16; // round the picture, where the handles of a box at its edge lie
const LARGEST_SIDE = 768; // enlarging a small picture further only shows blur
const MOST_NAMED = 8; // in a fuller layout only the box in hand shows its name
const FONT = getComputedStyle(document.body).fontFamily;
const CORNERS = ["top-left", "top-right", "bottom-left", "bottom-right"];
const SIDES = ["top-center", "bottom-center", "middle-left", "middle-right"];

export class Stage {
  pressed = false; // a pointer is down on the stage, so a drag may be about to start
  #stage = new Konva.Stage({ container: "stage", x: MARGIN, y: MARGIN });
  #boxes = new Konva.Group();
  #names = new Konva.Group({ listening: false });
  #handles = new Konva.Transformer({
    rotateEnabled: false,
    flipEnabled: false,
    keepRatio: false,
    ignoreStroke: true,
    borderEnabled: false,
    anchorSize: matchMedia("(pointer: coarse)").matches ? 12 : 8,
    anchorCornerRadius: 2,
    anchorStrokeWidth: 1.5,
  });
  #rectangles = []; // in the order of the layout's objects
  #scale = [1, 1]; // the picture's size on the screen
  #hovered = null;
  #dragged = false; // since the last press: a click and then a short drag is no double click
  #editor;

  constructor(editor) {
    this.#editor = editor;
    this.#stage.add(new Konva.Layer().add(this.#boxes, this.#names, this.#handles));
    this.#stage.on("pointerdown", ({ target, evt }) => target === this.#stage && this.#draw(evt));
    find("#stage").addEventListener("pointerdown", ({ button }) => this.#hold(!button), { capture: true });
    for (const type of ["pointerup", "pointercancel"])
      addEventListener(type, () => this.pressed && this.#hold(false));
    new ResizeObserver(([{ contentRect }]) => this.#fit(contentRect)).observe(find("#easel"));
  }

  render() {
    const { work, view, colours } = this.#editor;
    const { objects } = work.layout;
    if (this.#rectangles.length > objects.length) this.#hovered = null;
    while (this.#rectangles.length > objects.length) this.#rectangles.pop().destroy();
    while (this.#rectangles.length < objects.length) this.#addRectangle(this.#rectangles.length);
    this.#names.destroyChildren();
    objects.forEach(({ label, box }, index) => {
      const [x, y, right, bottom] = box.map((edge, at) => edge * this.#scale[at % 2]);
      const inHand = index === work.selected || index === this.#hovered;
      const shown = view.boxes || inHand;
      this.#rectangles[index].setAttrs({
        ...{ x, y, width: right - x, height: bottom - y, scaleX: 1, scaleY: 1 },
        stroke: colours.get(label),
        strokeWidth: inHand ? 2 : 1.25,
        opacity: inHand ? 1 : shown * (work.object ? 0.55 : 0.85),
      });
      if (inHand || (shown && objects.length <= MOST_NAMED)) this.#addName(label, x, y);
    });
    // Small boxes lie on top, so that each can be reached.
    const area = (rectangle) => rectangle.width() * rectangle.height();
    this.#rectangles.toSorted((a, b) => area(b) - area(a)).forEach((each) => each.moveToTop());
    const dragging = this.pressed && work.inGesture;
    this.#boxes.listening(!view.drawing);
    this.#boxes.getLayer().listening(!dragging); // spares Konva a second, hidden drawing for finding shapes
    if (!dragging)
      find("#stage").style.cursor = view.drawing || !objects[this.#hovered] ? "crosshair" : "move";
    this.#renderHandles(view.drawing ? undefined : this.#rectangles[work.selected]);
  }

  hover(index) {
    this.#hovered = index;
    this.render();
  }

  #hold(pressed) {
    this.pressed = pressed;
    if (pressed) this.#dragged = false;
    document.activeElement.blur(); // the keys now belong to the box, not to a field
    this.#editor.painter.pauseThumbnails(pressed);
  }

  #renderHandles(rectangle) {
    if (this.#handles.nodes()[0] !== rectangle) this.#handles.nodes(rectangle ? [rectangle] : []);
    if (!rectangle || this.#handles.isTransforming()) return;
    // Handles must leave enough of a small box free to move it by.
    const room = Math.min(rectangle.width(), rectangle.height()) / this.#handles.anchorSize();
    const anchors = room > 5 ? [...CORNERS, ...SIDES] : room > 2.5 ? CORNERS : ["bottom-right"];
    this.#handles.setAttrs({ enabledAnchors: anchors, anchorStroke: rectangle.stroke() });
  }

  #addRectangle(index) {
    const { work } = this.#editor;
    const rectangle = new Konva.Rect({
      strokeScaleEnabled: false,
      hitStrokeWidth: 6,
      perfectDrawEnabled: false,
    });
    rectangle.on("pointerdown", ({ evt }) => this.#move(index, evt));
    rectangle.on("transform", () => {
      const far = rectangle.getTransform().point({ x: rectangle.width(), y: rectangle.height() });
      this.#reshape(between(this.#fractions(rectangle.position()), this.#fractions(far)));
    });
    rectangle.on("transformend", () => work.commit());
    rectangle.on("dblclick dbltap", () => this.#dragged || this.#editor.relabel());
    rectangle.on("mouseenter", () => this.hover(index));
    rectangle.on("mouseleave", () => this.hover(null));
    this.#rectangles.push(rectangle);
    this.#boxes.add(rectangle);
  }

  #addName(label, x, y) {
    const text = label.length > 32 ? `${label.slice(0, 31)}…` : label;
    const colour = this.#editor.colours.get(label);
    const { r, g, b } = Konva.Util.getRGB(colour);
    const ink = 0.3 * r + 0.59 * g + 0.11 * b > 125 ? "black" : "white";
    const name = new Konva.Label().add(
      new Konva.Tag({ fill: colour, cornerRadius: 3 }),
      new Konva.Text({ text, fontFamily: FONT, fontSize: 11, fontStyle: "600", padding: 4, fill: ink }),
    );
    const above = y - name.height() - 5;
    name.position({ x: Math.min(x - 1, this.#scale[0] - name.width()), y: above < -MARGIN ? y + 5 : above });
    this.#names.add(name);
  }

  #move(index, press) {
    if (!press.isPrimary) return;
    const { work } = this.#editor;
    const { box } = work.layout.objects[index];
    work.select(index);
    follow(press, {
      drag: ({ x, y }) => this.#reshape(shifted(box, ...this.#fractions({ x: x - press.x, y: y - press.y }))),
      end: () => work.commit(),
    });
  }

  /** A drag from anywhere but a box draws a new one. With the draw tool, so does a click. */
  #draw(press) {
    if (!press.isPrimary) return;
    const { work, view } = this.#editor;
    const start = this.#pointer(press);
    work.select(null);
    follow(press, {
      drag: (event) => {
        const box = between(start, this.#pointer(event));
        if (work.object) this.#reshape(box);
        else this.#editor.previewNew({ box });
      },
      click: () => view.drawing && this.#editor.previewNew({ centre: start }),
      end() {
        view.drawing = false;
        work.commit();
      },
    });
  }

  #reshape(box) {
    const { work } = this.#editor;
    this.#dragged = true;
    if (work.object) work.preview(withObject(work.layout, work.selected, { box }));
  }

  #pointer(event) {
    const { left, top } = find("#frame").getBoundingClientRect();
    return this.#fractions({ x: event.x - left, y: event.y - top });
  }

  #fractions({ x, y }) {
    return [x / this.#scale[0], y / this.#scale[1]];
  }

  #fit(room) {
    const { width, height } = this.#editor.model;
    const zoom = Math.min(
      (room.width - 2 * MARGIN) / width,
      (room.height - 2 * MARGIN) / height,
      Math.max(LARGEST_SIDE / Math.max(width, height), 1),
    );
    const [across, down] = (this.#scale = [width, height].map((side) =>
      Math.max(Math.floor(side * zoom), 1),
    ));
    Object.assign(find("#frame").style, { width: `${across}px`, height: `${down}px` });
    this.#stage.size({ width: across + 2 * MARGIN, height: down + 2 * MARGIN });
    this.render();
  }
}
