// The layout being edited, its history and the selection. Layouts are never changed in place.

import { parse } from "./api.js";

const MOST_UNDONE = 200;
const MOST_STORED = 20;

export const newSeed = () => Math.floor(Math.random() * 2 ** 31);

export function withObject(layout, index, changes) {
  return { ...layout, objects: layout.objects.with(index, { ...layout.objects[index], ...changes }) };
}

export class Work {
  layout;
  selected = null; // an index into layout.objects
  past = [];
  future = [];
  onchange = () => {};
  #committed;
  #key;

  /** Takes up what this tab stored under `key`, or else what any tab did, or else `start`. */
  constructor(key, start) {
    this.#key = key;
    try {
      const stored = parse(sessionStorage.getItem(key) ?? localStorage.getItem(key));
      if (stored?.layout.objects) Object.assign(this, stored);
    } catch {
      // Storage is switched off or damaged.
    }
    this.#committed = this.layout ??= start;
  }

  get object() {
    return this.layout.objects[this.selected];
  }

  get inGesture() {
    return this.layout !== this.#committed;
  }

  select(index) {
    this.preview(this.layout, index);
  }

  /** Show a step of a gesture. The whole gesture becomes one step of the history at `commit`. */
  preview(layout, selected = this.selected) {
    this.layout = layout;
    this.selected = layout.objects[selected] ? selected : null;
    this.onchange();
  }

  commit(layout = this.layout, selected = this.selected) {
    if (JSON.stringify(layout) !== JSON.stringify(this.#committed)) {
      this.past = [...this.past, this.#committed].slice(-MOST_UNDONE);
      this.future = [];
    }
    this.#settle(layout, selected);
  }

  undo() {
    this.#travel(this.past, this.future);
  }

  redo() {
    this.#travel(this.future, this.past);
  }

  #travel(from, to) {
    const layout = from.pop();
    to.push(this.#committed);
    // An index means another object once objects have come or gone.
    this.#settle(layout, layout.objects.length === this.layout.objects.length ? this.selected : null);
  }

  #settle(layout, selected) {
    this.#committed = layout;
    this.preview(layout, selected);
    const [past, future] = [this.past, this.future].map((steps) => steps.slice(-MOST_STORED));
    const text = JSON.stringify({ layout, past, future });
    try {
      sessionStorage.setItem(this.#key, text);
      localStorage.setItem(this.#key, text);
    } catch {
      window.onbeforeunload = (event) => event.preventDefault(); // a reload would lose the work
    }
  }
}
