// The scene being edited, its history and the selection, and how the browser keeps them.

const MOST_UNDONE = 200;
const MOST_STORED = 20;

/** Ask before the page is left, since the browser could not keep something. */
export function warnOnLeaving() {
  window.onbeforeunload = (event) => event.preventDefault();
}

/** A value in the browser's storage. Tabs share it, and each hears at once of what another writes. */
export class Stored {
  #key;

  constructor(key, changedElsewhere) {
    this.#key = key;
    addEventListener("storage", (event) => event.key === key && changedElsewhere());
    addEventListener("pageshow", ({ persisted }) => persisted && changedElsewhere());
  }

  read() {
    try {
      return JSON.parse(localStorage.getItem(this.#key));
    } catch {
      return null; // storage is switched off or damaged
    }
  }

  write(value) {
    try {
      localStorage.setItem(this.#key, JSON.stringify(value));
    } catch {
      warnOnLeaving();
    }
  }
}

export class Work {
  scene;
  selected = null; // an index into scene.objects
  past = [];
  future = [];
  onchange = () => {};
  #committed;
  #stored;

  /** Takes up what is stored under `key`, or else `start`. */
  constructor(key, start) {
    this.#committed = this.scene = start;
    this.#stored = new Stored(key, () => this.#restore());
    this.#restore();
    // A number that is still being typed counts as done when the page is reloaded, closed or hidden.
    addEventListener("pagehide", () => this.commit());
    addEventListener("visibilitychange", () => document.hidden && this.commit());
  }

  get object() {
    return this.scene.objects[this.selected];
  }

  get inGesture() {
    return this.scene !== this.#committed;
  }

  select(index) {
    this.preview(this.scene, index);
  }

  /** Show a step of a gesture. The whole gesture becomes one step of the history at `commit`. */
  preview(scene, selected = this.selected) {
    this.scene = scene;
    this.selected = scene.objects[selected] ? selected : null;
    this.onchange();
  }

  /** Go back to how things were before the gesture. */
  cancel() {
    this.preview(this.#committed);
  }

  commit(scene = this.scene, selected = this.selected) {
    if (JSON.stringify(scene) === JSON.stringify(this.#committed)) {
      return this.preview(this.#committed, selected);
    }
    this.past = [...this.past, this.#committed].slice(-MOST_UNDONE);
    this.future = [];
    this.#settle(scene, selected);
  }

  undo() {
    this.#travel(this.past, this.future);
  }

  redo() {
    this.#travel(this.future, this.past);
  }

  #travel(from, to) {
    const scene = from.pop();
    to.push(this.#committed);
    // An index means another object once objects have come or gone.
    this.#settle(scene, scene.objects.length === this.scene.objects.length ? this.selected : null);
  }

  #settle(scene, selected) {
    this.#committed = scene;
    const [past, future] = [this.past, this.future].map((steps) => steps.slice(-MOST_STORED));
    this.#stored.write({ scene, past, future });
    this.preview(scene, selected);
  }

  #restore() {
    const stored = this.#stored.read();
    if (!stored?.scene?.objects) return;
    ({ scene: this.#committed, past: this.past, future: this.future } = stored);
    this.preview(this.#committed, null);
  }
}
