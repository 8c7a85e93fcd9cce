// Puts the editor together. Every change ends in `render`, which brings the whole page up to date.

import { describeModel } from "./api.js";
import { centred, clamp, usualSize } from "./boxes.js";
import { ClassList } from "./class-list.js";
import { Commands } from "./commands.js";
import { acceptFiles } from "./files.js";
import { addIcons } from "./icons.js";
import { listenToKeys } from "./keys.js";
import { Outlines } from "./outlines.js";
import { closeOnOutsideClick, find, notify } from "./page.js";
import { Panels } from "./panels.js";
import { Picture } from "./picture.js";
import { PaintQueue } from "./queue.js";
import { fromStart, isReal, newSeed, withObject } from "./scene.js";
import { Stage } from "./stage.js";
import { Starts, Variations } from "./thumbnails.js";
import { Viewport } from "./viewport.js";
import { Work } from "./work.js";

class Editor {
  queue = new PaintQueue();
  #fitted = null; // the photograph that the viewport was last fitted to

  constructor(model) {
    const [start] = model.starts;
    const label = start.layout.objects[0]?.label ?? model.classes[0].name;
    this.model = model;
    this.colours = new Map(model.classes.map(({ name, colour }) => [name, `rgb(${colour})`]));
    this.view = { label, tool: "select", boxes: true, masks: null, comparing: false, panning: false };
    this.work = new Work(`boxpaint-work-${model.workspace}`, fromStart(start));
    this.picture = new Picture(this);
    this.outlines = new Outlines(this);
    this.viewport = new Viewport(() => this.outlines.render());
    this.stage = new Stage(this);
    this.panels = new Panels(this);
    this.variations = new Variations(this);
    this.starts = new Starts(this);
    this.commands = new Commands(this);
    this.palette = new ClassList(find("#palette"), this.colours, (label) => {
      Object.assign(this.view, { label, tool: "draw" });
      this.work.select(null);
    });
    this.relabelList = new ClassList(find("#relabel .class-list"), this.colours, (label) => {
      const { work } = this;
      find("#relabel").close();
      if (work.object) work.commit(withObject(work.scene, work.selected, { label }));
    });
    listenToKeys(this);
    acceptFiles(this);
    this.work.onchange = () => this.render();
  }

  /** The picture's width and height, in its own pixels. */
  get size() {
    const { width, height } = this.work.scene.photo ?? this.model;
    return [width, height];
  }

  /** Whether the model has a capability and the scene has a use for it. "photo" asks for a photograph. */
  can(need) {
    const onPhoto = Boolean(this.work.scene.photo);
    if (need === "photo") return onPhoto;
    return this.model.capabilities.includes(need) && !(need === "masks" && onPhoto);
  }

  render() {
    const { work, view } = this;
    if (this.#fitted !== work.scene.photo?.id) this.#showAnotherPicture();
    this.queue.pauseThumbnails(work.inGesture || this.stage.pressed);
    this.picture.render();
    this.outlines.render();
    this.panels.render();
    if (work.inGesture) return; // the rest can wait, and leaves the processor to the painting
    this.variations.render();
    this.commands.render();
    this.palette.show(view.label);
    find("#brush").style.background = this.colours.get(view.label);
    find("#hint").textContent = this.#hint();
  }

  /** Select an object other than by pressing on it, ready to be dragged. */
  choose(index) {
    this.view.tool = "select";
    this.work.select(index);
  }

  /** An object of the class in use, at that class's usual size. */
  newObject(centre = [0.5, 0.5]) {
    const { label } = this.view;
    const layouts = [this.work.scene, ...this.model.starts.map((each) => each.layout)];
    return { label, box: centred(centre, usualSize(layouts, label)), seed: newSeed() };
  }

  /** Add an object and select it, as part of a gesture. */
  previewNew(object, scene = this.work.scene) {
    const { most_objects: limit } = this.model;
    if (scene.objects.length >= limit) return notify(`The editor's limit is ${limit} objects.`);
    this.work.preview({ ...scene, objects: [...scene.objects, object] }, scene.objects.length);
  }

  relabel() {
    if (!this.work.object) return;
    find("#relabel").showModal();
    this.relabelList.show(this.work.object.label);
    this.relabelList.focus();
  }

  #showAnotherPicture() {
    const { photo } = this.work.scene;
    const [width, height] = this.size;
    this.#fitted = photo?.id;
    if (this.view.tool === "erase" && !photo) this.view.tool = "select";
    for (const part of document.querySelectorAll("[data-needs]")) part.hidden = !this.can(part.dataset.needs);
    document.body.style.setProperty("--aspect", clamp(width / height, 0.75, 1.6));
    Object.assign(find("#model-size"), { textContent: `${width} × ${height}`, title: photo?.name ?? "" });
    this.viewport.fit(this.size);
  }

  #hint() {
    const { view, work } = this;
    if (view.comparing) return "The photograph as it was opened.";
    if (view.tool === "draw") return `Click to place a ${view.label}, or drag to draw its box. Escape stops.`;
    if (view.tool === "erase") return "Drag over what should go. Escape stops.";
    if (work.object && isReal(work.object))
      return "A real object. Drag it, delete it, or press R to repaint it.";
    if (work.object) return "R re-rolls this object. Double-click it to change its class.";
    const compare = work.scene.photo ? " Hold C for the original." : "";
    return `Drag a box to move it, or the background to draw a ${view.label}.${compare}`;
  }
}

addIcons();
document.querySelectorAll("dialog").forEach(closeOnOutsideClick);
try {
  const model = await describeModel();
  document.title = `${model.name} · Boxpaint`;
  document.body.style.setProperty("--model-aspect", model.width / model.height);
  find("#model-name").textContent = model.name;
  new Editor(model).render();
} catch (error) {
  Object.assign(find("#trouble"), { textContent: `${error.message} Then reload this page.`, hidden: false });
  throw error;
}
