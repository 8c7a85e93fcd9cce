// Puts the editor together. Every change ends in `render`, which brings the whole page up to date.

import { Painter, request } from "./api.js";
import { centred, usualSize } from "./boxes.js";
import { ClassList } from "./class-list.js";
import { Commands } from "./commands.js";
import { acceptFiles, digest } from "./files.js";
import { addIcons } from "./icons.js";
import { find, notify } from "./page.js";
import { Panels } from "./panels.js";
import { Stage } from "./stage.js";
import { Starts, Variations } from "./thumbnails.js";
import { newSeed, withObject, Work } from "./work.js";

class Editor {
  painter = new Painter();
  #wanted; // what the picture was last asked to show

  constructor(model) {
    const start = model.starts[0].layout;
    this.model = model;
    this.colours = new Map(model.classes.map(({ name, colour }) => [name, `rgb(${colour})`]));
    this.view = { label: start.objects[0].label, drawing: false, boxes: true, masks: null };
    // Another model, or other layouts to start from, is another piece of work.
    this.work = new Work(`boxpaint-${digest(JSON.stringify([model.name, model.classes, start]))}`, start);
    this.stage = new Stage(this);
    this.panels = new Panels(this);
    this.variations = new Variations(this);
    this.starts = new Starts(this);
    this.commands = new Commands(this);
    this.palette = new ClassList(find("#palette"), this.colours, (label) => {
      Object.assign(this.view, { label, drawing: true });
      this.work.select(null);
    });
    this.relabelList = new ClassList(find("#relabel .class-list"), this.colours, (label) => {
      find("#relabel").close();
      this.work.commit(withObject(this.work.layout, this.work.selected, { label }));
    });
    acceptFiles(this);
    this.starts.offer(model.starts);
    this.work.onchange = () => this.render();
  }

  render() {
    const { work, view } = this;
    this.#paint();
    this.stage.render();
    this.panels.render();
    if (work.inGesture) return; // the rest can wait, and leaves the processor to the painting
    this.variations.render();
    this.commands.render();
    this.palette.show(view.label);
    find("#brush").style.background = this.colours.get(view.label);
    find("#hint").textContent = view.drawing
      ? `Drag to draw a box of ${view.label}, or click to place one.`
      : work.object
        ? "R re-rolls this object. Double-click it to change its class."
        : `Drag a box to move it. Drag on the background to draw a box of ${view.label}.`;
  }

  /** Add an object and select it, as part of a gesture. Without a box, it gets its class's usual size. */
  previewNew({ label = this.view.label, seed = newSeed(), centre, box }) {
    const { layout } = this.work;
    if (layout.objects.length >= this.model.most_objects) {
      notify(`The editor's limit is ${this.model.most_objects} objects.`);
      return false;
    }
    box ??= centred(centre, usualSize([layout, ...this.model.starts.map((each) => each.layout)], label));
    this.work.preview(
      { ...layout, objects: [...layout.objects, { label, box, seed }] },
      layout.objects.length,
    );
    return true;
  }

  relabel() {
    if (!this.work.object) return;
    find("#relabel").showModal();
    this.relabelList.show(this.work.object.label);
    this.relabelList.focus();
  }

  #paint() {
    const { layout, inGesture } = this.work;
    const asked = performance.now();
    this.painter.pauseThumbnails(inGesture || this.stage.pressed);
    const options = {
      encoding: "rgba",
      draft: inGesture,
      ...(this.view.masks && { masks: this.view.masks }),
    };
    const wanted = JSON.stringify([layout, options]);
    if (wanted === this.#wanted) return;
    this.#wanted = wanted;
    find("#frame").ariaBusy = true;
    this.painter.picture(layout, options, ({ picture, masks }) => {
      this.#show(picture);
      if (wanted === this.#wanted) find("#frame").ariaBusy = false;
      Object.assign(find("#masks"), masks ? { src: masks, hidden: false } : { hidden: true });
      if (!inGesture) find("#timing").textContent = `Painted in ${Math.round(performance.now() - asked)} ms`;
    });
  }

  #show(base64) {
    const bytes = atob(base64);
    const image = new ImageData(this.model.width, this.model.height);
    const { data } = image;
    for (let at = 0; at < bytes.length; at++) data[at] = bytes.charCodeAt(at);
    find("#picture").getContext("2d").putImageData(image, 0, 0);
  }
}

addIcons();
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.onpointerdown = ({ x, y }) => {
    const { left, right, top, bottom } = dialog.getBoundingClientRect();
    if (x < left || x > right || y < top || y > bottom) dialog.close();
  };
}
try {
  const model = await request("model");
  document.title = `${model.name} · Boxpaint`;
  document.body.style.setProperty("--aspect", model.width / model.height);
  Object.assign(find("#picture"), { width: model.width, height: model.height });
  find("#model-name").textContent = model.name;
  find("#model-size").textContent = `${model.width} × ${model.height}`;
  new Editor(model).render();
} catch (error) {
  notify(error.message);
  throw error;
}
