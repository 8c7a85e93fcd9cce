// The two sets of small pictures to pick from: variations, and layouts to start from.

import { centred, sizeOf } from "./boxes.js";
import { element, find, markChosen } from "./page.js";
import { newSeed, withObject } from "./work.js";

const VARIATIONS = 8;
const STARTS_A_PAGE = 9;

const tile = (title, onclick) =>
  element("button", { className: "tile", title, onclick }, element("img", { alt: "", draggable: false }));

/** Other seeds for the selected object, or for the scene. They stay on offer while the layout is edited. */
export class Variations {
  #strip = find("#variations");
  #seeds = [];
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
    const { work, painter } = this.#editor;
    const { seed } = work.object ?? work.layout;
    if (!this.#seeds.includes(seed)) this.#seeds = [seed, ...Array.from({ length: VARIATIONS - 1 }, newSeed)];
    find("#variations-title").textContent =
      `Variations of ${work.object ? `this ${work.object.label}` : "the scene"}`;
    markChosen(this.#strip, this.#seeds.indexOf(seed));
    this.#strip.querySelectorAll("img").forEach((image, at) => {
      const layout = this.#variation(this.#seeds[at]);
      const text = JSON.stringify(layout);
      if (text !== this.#painted[at]) painter.thumbnail(image, layout);
      this.#painted[at] = text;
      image.style.transform = work.object ? closeUp(work.object.box) : "";
    });
  }

  #variation(seed) {
    const { layout, object, selected } = this.#editor.work;
    return object ? withObject(layout, selected, { seed }) : { ...layout, seed };
  }
}

/** The transform that fills a tile with a box and a little of its surroundings. */
function closeUp(box) {
  const side = Math.min(Math.max(1.3 * Math.max(...sizeOf(box)), 0.15), 1);
  const [x, y] = centred([(box[0] + box[2]) / 2, (box[1] + box[3]) / 2], [side, side]);
  return `scale(${1 / side}) translate(${-100 * x}%, ${-100 * y}%)`;
}

export class Starts {
  page = 0;
  #starts = [];
  #editor;

  constructor(editor) {
    this.#editor = editor;
  }

  get pages() {
    return Math.ceil(this.#starts.length / STARTS_A_PAGE);
  }

  /** Put named layouts ahead of those on offer. */
  offer(starts) {
    this.#starts = [...starts, ...this.#starts];
    this.turnTo(0);
  }

  turnTo(page) {
    const { work, painter } = this.#editor;
    const shown = this.#starts.slice(page * STARTS_A_PAGE, (page + 1) * STARTS_A_PAGE);
    const tiles = shown.map(({ name, layout }) => tile(name, () => work.commit(layout, null)));
    this.page = page;
    find("#starts").replaceChildren(...tiles);
    find("#starts-page").textContent = this.pages > 1 ? `${page + 1} / ${this.pages}` : "";
    tiles.forEach((each, at) => painter.thumbnail(each.firstChild, shown[at].layout));
  }
}
