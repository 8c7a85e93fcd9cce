// Everything that a button or a key can do. Tooltips and the list of shortcuts come from this table too.

import { between, shifted } from "./boxes.js";
import { saveLayout, savePicture } from "./files.js";
import { element, find } from "./page.js";
import { newSeed, withObject } from "./work.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const CONTROL = /Mac|iP/.test(navigator.platform) ? "⌘" : "Ctrl";

/** A command has a `title` and `run`, and may have `keys`, `enabled` and `pressed`. */
function commandTable(editor) {
  const { work, view, starts } = editor;
  const selection = () => Boolean(work.object);
  const look = (changes) => {
    Object.assign(view, changes);
    editor.render();
  };
  const masks = (kind, key) => ({
    title: `Show the ${kind} masks`,
    keys: [key],
    pressed: () => view.masks === kind,
    run: () => look({ masks: view.masks === kind ? null : kind }),
  });
  const neighbour = (title, key, step) => ({
    title,
    keys: [key],
    run() {
      const count = work.layout.objects.length;
      work.select(((work.selected ?? (step > 0 ? -1 : 0)) + step + count) % count);
    },
  });
  const turn = (title, step) => ({
    title,
    enabled: () => starts.page + step >= 0 && starts.page + step < starts.pages,
    run() {
      starts.turnTo(starts.page + step);
      editor.render();
    },
  });
  const add = (changes) => editor.previewNew(changes) && work.commit();
  const setObjects = (objects) => work.commit({ ...work.layout, objects }, null);

  return {
    selectTool: {
      title: "Select",
      keys: ["V"],
      pressed: () => !view.drawing,
      run: () => look({ drawing: false }),
    },
    drawTool: {
      title: "Draw a box",
      keys: ["B"],
      pressed: () => view.drawing,
      run: () => look({ drawing: true }),
    },
    search: { title: "Search the classes", keys: ["/"], run: () => editor.palette.focus() },
    add: { title: "Add a box in the middle", keys: ["N"], run: () => add({ centre: [0.5, 0.5] }) },
    next: neighbour("Select the next object", "]", 1),
    previous: neighbour("Select the previous object", "[", -1),
    deselect: {
      title: "Select nothing",
      keys: ["Escape"],
      run() {
        view.drawing = false;
        work.select(null);
      },
    },
    relabel: { title: "Change the class", keys: ["L"], enabled: selection, run: () => editor.relabel() },
    duplicate: {
      title: "Duplicate",
      keys: ["Ctrl+D"],
      enabled: selection,
      run() {
        const { box } = work.object;
        add({
          ...work.object,
          box: shifted(box, ...[box[2], box[3]].map((edge) => (edge > 0.94 ? -0.06 : 0.06))),
        });
      },
    },
    remove: {
      title: "Delete",
      keys: ["Delete", "Backspace"],
      enabled: selection,
      run: () => setObjects(work.layout.objects.toSpliced(work.selected, 1)),
    },
    clear: {
      title: "Delete every object",
      enabled: () => work.layout.objects.length,
      run: () => setObjects([]),
    },
    rerollObject: {
      title: "Re-roll the object's look",
      keys: ["R"],
      enabled: selection,
      run: () => work.commit(withObject(work.layout, work.selected, { seed: newSeed() })),
    },
    rerollScene: {
      title: "Re-roll the scene, keeping the objects",
      keys: ["S"],
      run: () => work.commit({ ...work.layout, seed: newSeed() }),
    },
    rerollAll: {
      title: "Re-roll the scene and every object",
      keys: ["A"],
      run() {
        const objects = work.layout.objects.map((each) => ({ ...each, seed: newSeed() }));
        work.commit({ ...work.layout, objects, seed: newSeed() });
      },
    },
    moreVariations: { title: "More variations", keys: ["M"], run: () => editor.variations.more() },
    boxes: {
      title: "Show the boxes",
      keys: ["1"],
      pressed: () => view.boxes,
      run: () => look({ boxes: !view.boxes }),
    },
    rawMasks: masks("raw", "2"),
    adaptedMasks: masks("adapted", "3"),
    earlierStarts: turn("Earlier layouts", -1),
    laterStarts: turn("Later layouts", 1),
    undo: { title: "Undo", keys: ["Ctrl+Z"], enabled: () => work.past.length, run: () => work.undo() },
    redo: {
      title: "Redo",
      keys: ["Ctrl+Shift+Z", "Ctrl+Y"],
      enabled: () => work.future.length,
      run: () => work.redo(),
    },
    open: { title: "Open a layout", keys: ["Ctrl+O"], run: () => find("#file").click() },
    saveLayout: { title: "Save the layout", keys: ["Ctrl+S"], run: () => saveLayout(editor) },
    savePicture: { title: "Save the picture", keys: ["Ctrl+E"], run: () => savePicture(editor) },
    help: { title: "Keyboard shortcuts", keys: ["?"], run: () => find("#help").showModal() },
  };
}

export class Commands {
  #buttons = document.querySelectorAll("[data-command]");
  #table;
  #editor;

  constructor(editor) {
    this.#editor = editor;
    this.#table = commandTable(editor);
    const shown = (key) => key.replace("Ctrl", CONTROL);
    for (const button of this.#buttons) {
      const { title, keys, run } = this.#table[button.dataset.command];
      Object.assign(button, { onclick: run, title: keys ? `${title} (${shown(keys[0])})` : title });
    }
    const arrows = [
      { title: "Move by a pixel (Shift: by 8)", keys: ["Arrows"] },
      { title: "Resize by a pixel", keys: ["Alt+Arrows"] },
    ];
    for (const { title, keys } of [...Object.values(this.#table), ...arrows].filter((each) => each.keys)) {
      const key = element("dd", {}, element("kbd", {}, shown(keys[0])));
      find("#help dl").append(element("div", {}, element("dt", {}, title), key));
    }
    addEventListener("keydown", (event) => this.#press(event));
    addEventListener(
      "keyup",
      ({ key, target }) => ARROWS[key] && !target.matches("input") && editor.work.commit(),
    );
  }

  render() {
    for (const button of this.#buttons) {
      const { enabled, pressed } = this.#table[button.dataset.command];
      if (enabled) button.disabled = !enabled();
      if (pressed) button.setAttribute("aria-pressed", pressed());
    }
  }

  #press(event) {
    const { key, target } = event;
    if (find("dialog[open]") || target.matches(ARROWS[key] ? "input" : "input:not([type=range])")) return;
    if (ARROWS[key]) return this.#nudge(event);
    const control = event.ctrlKey || event.metaKey ? `Ctrl+${event.shiftKey ? "Shift+" : ""}` : "";
    const plain = key.length === 1 ? key.toUpperCase() : key;
    // Many keyboards need Alt or AltGr to type a bracket. Alt with a letter belongs to the browser.
    const name = event.altKey ? plain.replace(/\w/g, "") : control + plain;
    const command = Object.values(this.#table).find(({ keys }) => keys?.includes(name));
    if (!command) return;
    event.preventDefault();
    if (this.#editor.stage.pressed) return;
    this.#editor.work.commit(); // ends a move by the arrow keys
    if (command.enabled?.() ?? true) command.run();
  }

  #nudge(event) {
    const { work, model } = this.#editor;
    if (!work.object) return;
    event.preventDefault();
    const pixels = event.shiftKey ? 8 : 1;
    const [dx, dy] = ARROWS[event.key].map((step, at) => (step * pixels) / (at ? model.height : model.width));
    const [x0, y0, x1, y1] = work.object.box;
    const box = event.altKey
      ? between([x0, y0], [Math.max(x1 + dx, x0), Math.max(y1 + dy, y0)])
      : shifted(work.object.box, dx, dy);
    work.preview(withObject(work.layout, work.selected, { box }));
  }
}
