// The boxes, name tags and handles that are drawn over the picture.

import { areaOf, contains } from "./boxes.js";
import { isReal } from "./scene.js";

const MOST_NAMED = 8; // in a fuller scene only the box in hand shows its name
const REACH = 3; // how many pixels outside a box still count as on it
const FONT = getComputedStyle(document.body).fontFamily;
const CORNERS = ["top-left", "top-right", "bottom-left", "bottom-right"];
const SIDES = ["top-center", "bottom-center", "middle-left", "middle-right"];

export class Outlines {
  hovered = null; // an object's index
  gap = null; // the box that the eraser is drawing
  handles = new Konva.Transformer({
    rotateEnabled: false,
    flipEnabled: false,
    keepRatio: false,
    ignoreStroke: true,
    borderEnabled: false,
    anchorSize: matchMedia("(pointer: coarse)").matches ? 12 : 8,
    anchorCornerRadius: 2,
    anchorStrokeWidth: 1.5,
    boundBoxFunc: (old, wanted) => (Math.min(wanted.width, wanted.height) < 4 ? old : wanted),
  });
  #stage = new Konva.Stage({ container: "stage" });
  #boxes = new Konva.Group({ listening: false });
  #names = new Konva.Group({ listening: false });
  #eraser = new Konva.Rect({ stroke: "white", dash: [5, 4], strokeWidth: 1.5, listening: false });
  #tags = new Map(); // from an object's index to where its name tag lies, if that can be grabbed
  #editor;

  constructor(editor) {
    this.#editor = editor;
    this.#stage.add(new Konva.Layer().add(this.#boxes, this.#eraser, this.#names, this.handles));
  }

  render() {
    const { work, view, viewport, colours } = this.#editor;
    const { objects } = work.scene;
    const [width, height] = viewport.room;
    if (width !== this.#stage.width() || height !== this.#stage.height()) this.#stage.size({ width, height });
    this.#stage.opacity(view.comparing ? 0 : 1);
    const rectangles = this.#boxes.children;
    while (rectangles.length > objects.length) rectangles.at(-1).destroy();
    while (rectangles.length < objects.length)
      this.#boxes.add(new Konva.Rect({ strokeScaleEnabled: false, perfectDrawEnabled: false }));
    this.#names.destroyChildren();
    this.#tags.clear();
    objects.forEach((object, index) => {
      const place = this.#placeOf(object.box);
      const inHand = index === work.selected || index === this.hovered;
      rectangles[index].setAttrs({
        ...place,
        stroke: colours.get(object.label),
        strokeWidth: inHand ? 2 : 1.5,
        dash: isReal(object) ? [4, 3] : [],
        opacity: inHand ? 1 : view.boxes * (work.object ? 0.65 : 0.95),
      });
      const lasting = index === work.selected || (view.boxes && objects.length <= MOST_NAMED);
      const tag = (lasting || inHand) && this.#addName(object.label, place);
      if (lasting) this.#tags.set(index, tag);
    });
    this.#eraser.setAttrs({ visible: Boolean(this.gap), ...(this.gap && this.#placeOf(this.gap)) });
    this.#boxes.getLayer().listening(!work.inGesture); // spares Konva the hidden drawing that finds handles
    this.#renderHandles(rectangles[work.selected]);
  }

  /** The objects at a point of the easel: those whose name tag is there, then the boxes from the smallest. */
  objectsAt(point) {
    const { work, viewport } = this.#editor;
    const { objects } = work.scene;
    const reach = (index) =>
      viewport.toEasel(objects[index].box).map((edge, at) => edge + (at < 2 ? -REACH : REACH));
    const tagged = [...this.#tags.keys()].filter((index) => contains(this.#tags.get(index), point));
    const boxed = [...objects.keys()].filter((index) => contains(reach(index), point));
    return [...tagged.reverse(), ...boxed.sort((a, b) => areaOf(objects[a].box) - areaOf(objects[b].box))];
  }

  handleAt([x, y]) {
    return Boolean(this.#stage.getIntersection({ x, y }));
  }

  /** Two opposite corners of the box that the handles hold, on the easel. */
  heldCorners() {
    const [rectangle] = this.handles.nodes();
    const far = rectangle.getTransform().point({ x: rectangle.width(), y: rectangle.height() });
    return [rectangle.position(), far].map(({ x, y }) => [x, y]);
  }

  #placeOf(box) {
    const [x, y, right, bottom] = this.#editor.viewport.toEasel(box);
    return { x, y, width: right - x, height: bottom - y, scaleX: 1, scaleY: 1 };
  }

  #renderHandles(rectangle) {
    if (this.handles.nodes()[0] !== rectangle) this.handles.nodes(rectangle ? [rectangle] : []);
    if (!rectangle || this.handles.isTransforming()) return;
    // Handles must leave enough of a small box free to move it by.
    const room = Math.min(rectangle.width(), rectangle.height()) / this.handles.anchorSize();
    const anchors = room > 5 ? [...CORNERS, ...SIDES] : room > 2.5 ? CORNERS : ["bottom-right"];
    this.handles.setAttrs({ enabledAnchors: anchors, anchorStroke: rectangle.stroke() });
  }

  /** Returns the tag's corners. */
  #addName(label, box) {
    const text = label.length > 32 ? `${label.slice(0, 31)}…` : label;
    const colour = this.#editor.colours.get(label);
    const { r, g, b } = Konva.Util.getRGB(colour);
    const ink = 0.3 * r + 0.59 * g + 0.11 * b > 125 ? "black" : "white";
    const name = new Konva.Label().add(
      new Konva.Tag({ fill: colour, cornerRadius: 3 }),
      new Konva.Text({ text, fontFamily: FONT, fontSize: 11, fontStyle: "600", padding: 4, fill: ink }),
    );
    const above = box.y - name.height() - 5;
    const x = Math.min(box.x - 1, Math.max(this.#stage.width(), box.x + box.width) - name.width());
    const y = above < 0 ? box.y + 5 : above;
    this.#names.add(name.position({ x, y }));
    return [x, y, x + name.width(), y + name.height()];
  }
}
