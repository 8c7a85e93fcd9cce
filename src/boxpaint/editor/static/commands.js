// Everything that a button or a key can do. Tooltips and the list of shortcuts come from this table too.

import { apartFrom } from "./boxes.js";
import { saveDataset, saveLayout, savePicture } from "./files.js";
import { element, find } from "./page.js";
import { isReal, newSeed, withObject, withoutObjects, withRealObject } from "./scene.js";

const CONTROL = /Mac|iP/.test(navigator.platform) ? "⌘" : "Ctrl";
const ZOOM_STEP = 1.5;

/**
 * A command has a `title`, and either `run` or `hold`, which hears of both the press and the release. It may have
 * `keys`, `enabled`, `pressed`, `needs` (see `Editor.can`) and `anywhere` (its key also works in a text field).
 */
function commandTable(editor) {
  const { work, view, starts, viewport } = editor;
  const selection = () => Boolean(work.object);
  const look = (changes) => {
    Object.assign(view, changes);
    editor.render();
  };
  const tool = (name, title, key) => ({
    title,
    keys: [key],
    pressed: () => view.tool === name,
    run() {
      view.tool = name;
      work.select(name === "select" ? work.selected : null);
    },
  });
  const masks = (kind, key) => ({
    title: `Show the ${kind} masks`,
    keys: [key],
    needs: "masks",
    pressed: () => view.masks === kind,
    run: () => look({ masks: view.masks === kind ? null : kind }),
  });
  const neighbour = (title, key, step) => ({
    title,
    keys: [key],
    run() {
      const count = work.scene.objects.length;
      editor.choose(((work.selected ?? (step > 0 ? -1 : 0)) + step + count) % count);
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
  const add = ({ label, box, seed = newSeed() }) => {
    const taken = work.scene.objects.map((each) => each.box);
    view.tool = "select";
    editor.previewNew({ label, box: apartFrom(taken, box), seed });
    work.commit();
  };
  const remove = (objects) => work.commit(withoutObjects(work.scene, objects), null);
  const painted = () => !work.scene.photo || !work.scene.objects.every(isReal) || work.scene.erase?.length;
  const file = (title, key, run) => ({ title, keys: [key], anywhere: true, run: () => run(editor) });

  return {
    selectTool: tool("select", "Select", "V"),
    drawTool: tool("draw", "Draw a box", "B"),
    eraseTool: { ...tool("erase", "Erase part of the photograph", "E"), needs: "photo" },
    search: { title: "Search the classes", keys: ["/"], run: () => editor.palette.focus() },
    add: { title: "Add a box in the middle", keys: ["N"], run: () => add(editor.newObject(viewport.middle)) },
    next: neighbour("Select the next object", "]", 1),
    previous: neighbour("Select the previous object", "[", -1),
    deselect: { title: "Cancel, or select nothing", keys: ["Escape"], run: () => editor.choose(null) },
    relabel: { title: "Change the class", keys: ["L"], enabled: selection, run: () => editor.relabel() },
    duplicate: { title: "Duplicate", keys: ["Ctrl+D"], enabled: selection, run: () => add(work.object) },
    remove: {
      title: "Delete",
      keys: ["Delete", "Backspace"],
      enabled: selection,
      run: () => remove([work.object]),
    },
    clear: {
      title: "Delete every object",
      enabled: () => work.scene.objects.length,
      run: () => remove(work.scene.objects),
    },
    markReal: {
      title: "Label only: the photograph already shows this object",
      keys: ["P"],
      needs: "photo",
      enabled: () => work.object && !isReal(work.object),
      run: () => work.commit(withRealObject(work.scene, work.selected)),
    },
    rerollObject: {
      title: "Re-roll the object's look",
      keys: ["R"],
      enabled: selection,
      run: () => work.commit(withObject(work.scene, work.selected, { seed: newSeed() })),
    },
    rerollScene: {
      title: "Re-roll the scene, keeping the objects",
      keys: ["S"],
      enabled: painted,
      run: () => work.commit({ ...work.scene, seed: newSeed() }),
    },
    rerollAll: {
      title: "Re-roll the scene and every painted object",
      keys: ["A"],
      enabled: painted,
      run() {
        const objects = work.scene.objects.map((each) =>
          isReal(each) ? each : { ...each, seed: newSeed() },
        );
        work.commit({ ...work.scene, objects, seed: newSeed() });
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
    compare: {
      title: "Hold to see the original",
      keys: ["C"],
      needs: "photo",
      pressed: () => view.comparing,
      hold: (comparing) => look({ comparing }),
    },
    pan: { title: "Hold to drag the view", keys: ["Space"], hold: (panning) => look({ panning }) },
    zoomIn: { title: "Zoom in", keys: ["+", "="], run: () => viewport.zoomBy(ZOOM_STEP) },
    zoomOut: { title: "Zoom out", keys: ["-"], run: () => viewport.zoomBy(1 / ZOOM_STEP) },
    zoomToFit: { title: "Fit the picture", keys: ["0"], run: () => viewport.fit() },
    earlierStarts: turn("Earlier ones", -1),
    laterStarts: turn("Later ones", 1),
    undo: { title: "Undo", keys: ["Ctrl+Z"], enabled: () => work.past.length, run: () => work.undo() },
    redo: {
      title: "Redo",
      keys: ["Ctrl+Shift+Z", "Ctrl+Y"],
      enabled: () => work.future.length,
      run: () => work.redo(),
    },
    open: file(`Open a ${editor.can("inpainting") ? "photograph or a " : ""}layout`, "Ctrl+O", () =>
      find("#file").click(),
    ),
    saveLayout: file("Save the layout", "Ctrl+S", saveLayout),
    savePicture: file("Save the picture", "Ctrl+E", savePicture),
    saveDataset: file("Save the picture with its labels", "Ctrl+Shift+E", saveDataset),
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
      const { title, keys, run, hold, needs } = this.#table[button.dataset.command];
      button.title = keys ? `${title} (${shown(keys[0])})` : title;
      if (needs) button.dataset.needs = needs;
      if (run) button.onclick = run;
      else holdWith(button, hold);
    }
    const arrows = [
      { title: "Move by a pixel (Shift: by 8)", keys: ["Arrows"] },
      { title: "Resize by a pixel", keys: ["Alt+Arrows"] },
    ];
    for (const { title, keys, needs } of [...Object.values(this.#table), ...arrows]) {
      if (!keys) continue;
      const key = element("dd", {}, element("kbd", {}, shown(keys[0])));
      const row = find("#help dl").appendChild(element("div", {}, element("dt", {}, title), key));
      if (needs) row.dataset.needs = needs;
    }
  }

  /** The command that a key stands for, unless the model or the scene lacks what it needs. */
  forKey(name) {
    const command = Object.values(this.#table).find(({ keys }) => keys?.includes(name));
    return command?.needs && !this.#editor.can(command.needs) ? undefined : command;
  }

  render() {
    for (const button of this.#buttons) {
      const { enabled, pressed } = this.#table[button.dataset.command];
      if (enabled) button.disabled = !enabled();
      if (pressed) button.setAttribute("aria-pressed", pressed());
    }
  }
}

function holdWith(button, hold) {
  button.onpointerdown = ({ pointerId }) => {
    button.setPointerCapture(pointerId);
    hold(true);
  };
  button.onlostpointercapture = () => hold(false);
  button.oncontextmenu = (event) => event.preventDefault(); // a long press on a phone
}
