// The two sets of small pictures to pick from: variations, and scenes to start from.

import { request } from "./api.js";
import { element, find, markChosen } from "./page.js";
import { forServer, fromStart, isReal, newSeed, withObject } from "./scene.js";
import { Stored } from "./work.js";

const VARIATIONS = 8;
const STARTS_A_PAGE = 9;
const MOST_OPENED = 240;
const MOST_OPENED_PHOTOS = 20;

const tile = (title, onclick) =>
  element("button", { className: "tile", title, onclick }, element("img", { alt: "", draggable: false }));

const painter = (scene, focus) => () => request("thumbnail", { ...forServer(scene), focus }, scene.photo);

/** Other seeds for the selected object, or for the scene. They stay on offer while the scene is edited. */
export class Variations {
  #strip = find("#variations");
  #seeds = [];
  #real = null; // the scene and selection that the first tile brings back, in which the object is real
  #painted = [];
  #editor;

  constructor(editor) {
    this.#editor = editor;
    const pick = (at) => editor.work.commit(this.#variation(this.#seeds[at]));
    for (let at = 0; at < VARIATIONS; at++) this.#strip.append(tile(`Variation ${at + 1}`, () => pick(at)));
  }

  more() {
    this.#seeds = [];
    this.render();
  }

  render() {
    const { work, queue } = this.#editor;
    const { object, scene } = work;
    const idle = Boolean(scene.photo && !object); // eight thumbnails of a whole photograph would look alike
    find(".strip").classList.toggle("idle", idle);
    find("#variations-title").textContent = object
      ? `Variations of this ${object.label}`
      : `Variations${idle ? "" : " of the scene"}`;
    if (idle) return;
    const { seed } = object ?? scene;
    const isVariation = () => object && JSON.stringify(this.#variation(seed)) === JSON.stringify(scene);
    const strayed = this.#real && !(this.#real.selected === work.selected && isVariation());
    if (strayed || !this.#seeds.includes(seed)) {
      this.#seeds = [seed, ...Array.from({ length: VARIATIONS - 1 }, newSeed)];
      this.#real = object && isReal(object) ? { scene, selected: work.selected } : null;
    }
    this.#strip.firstChild.classList.toggle("real", Boolean(this.#real));
    markChosen(this.#strip, this.#seeds.indexOf(seed));
    this.#strip.querySelectorAll("img").forEach((image, at) => {
      const subject = JSON.stringify([scene.photo?.id, work.selected, this.#seeds[at]]);
      const variation = this.#variation(this.#seeds[at]);
      const text = JSON.stringify([variation, work.selected]);
      if (subject !== image.dataset.subject) image.removeAttribute("src"); // it shows another object
      image.dataset.subject = subject;
      if (text !== this.#painted[at]) queue.thumbnail(image, painter(variation, object));
      this.#painted[at] = text;
    });
  }

  #variation(seed) {
    const { scene, selected } = this.#real ?? this.#editor.work;
    return selected === null ? { ...scene, seed } : withObject(scene, selected, { seed });
  }
}

/** What was opened from files, which the browser keeps, and then what the server offers. */
export class Starts {
  page = 0;
  #opened;
  #stored;
  #editor;

  constructor(editor) {
    const restore = () => {
      this.#opened = this.#stored.read() ?? [];
      this.turnTo(0);
    };
    this.#editor = editor;
    this.#stored = new Stored(`boxpaint-opened-${editor.model.workspace}`, restore);
    restore();
  }

  get #all() {
    return [...this.#opened, ...this.#editor.model.starts];
  }

  get pages() {
    return Math.ceil(this.#all.length / STARTS_A_PAGE);
  }

  /** The start that shows this photograph untouched, if one is on offer. */
  withPhoto({ id }) {
    const untouched = ({ objects, erase }) => objects.every(isReal) && !erase?.length;
    return this.#all.find(({ photo, layout }) => photo?.id === id && untouched(layout));
  }

  /** Put starts ahead of those on offer. The ones that were opened longest ago make way. */
  offer(starts) {
    const opened = [...starts, ...this.#opened].slice(0, MOST_OPENED);
    const photos = [...new Set(opened.flatMap(({ photo }) => photo?.id ?? []))].slice(0, MOST_OPENED_PHOTOS);
    this.#opened = opened.filter(({ photo }) => !photo || photos.includes(photo.id));
    this.#stored.write(this.#opened);
    this.turnTo(0);
  }

  turnTo(page) {
    const { work, queue } = this.#editor;
    const shown = this.#all.slice(page * STARTS_A_PAGE, (page + 1) * STARTS_A_PAGE);
    const tiles = shown.map((start) => tile(start.name, () => work.commit(fromStart(start), null)));
    this.page = page;
    find("#starts").replaceChildren(...tiles);
    find("#starts-page").textContent = this.pages > 1 ? `${page + 1} / ${this.pages}` : "";
    tiles.forEach((each, at) => {
      each.classList.toggle("real", Boolean(shown[at].photo));
      queue.thumbnail(each.firstChild, painter(fromStart(shown[at])));
    });
  }
}
