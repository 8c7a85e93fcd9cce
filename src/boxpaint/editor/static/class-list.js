// A searchable list of the model's classes.

import { classRow, element, markChosen, showClass } from "./page.js";

const MOST_LISTED = 300;

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

export class ClassList {
  #input;
  #rows;
  #colours;
  #choose;
  #listed = [];
  #current; // the class in use
  #marked; // the class that Enter chooses

  /** `root` holds a search field and an element for the rows. */
  constructor(root, colours, choose) {
    [this.#input, this.#rows] = root.children;
    this.#colours = colours;
    this.#choose = (name) => {
      this.#leave();
      choose(name);
      this.#rows.children[this.#listed.indexOf(name)]?.scrollIntoView({ block: "nearest" });
    };
    this.#input.oninput = () => this.#fill();
    this.#input.onkeydown = (event) => this.#press(event);
    this.#fill();
  }

  focus() {
    this.#input.value = "";
    this.#fill();
    this.#input.focus();
  }

  show(current) {
    this.#current = current;
    if (!this.#input.value) this.#mark(current);
  }

  #leave() {
    this.#input.value = "";
    this.#input.blur();
    this.#fill();
  }

  #mark(name) {
    this.#marked = name;
    markChosen(this.#rows, this.#listed.indexOf(name));
  }

  #fill() {
    const wanted = folded(this.#input.value.trim());
    const matches = [...this.#colours.keys()].filter((name) => folded(name).includes(wanted));
    const rank = (name) => (folded(name) === wanted ? 0 : folded(name).startsWith(wanted) ? 1 : 2);
    this.#listed = matches.sort((a, b) => rank(a) - rank(b)).slice(0, MOST_LISTED);
    const rows = this.#listed.map((name) =>
      showClass(
        classRow(() => this.#choose(name)),
        name,
        this.#colours.get(name),
      ),
    );
    const unlisted = matches.length - rows.length;
    if (unlisted) rows.push(element("p", {}, `Search to find ${unlisted} more.`));
    if (!matches.length) rows.push(element("p", {}, "The model has no such class."));
    this.#rows.replaceChildren(...rows);
    this.#mark(wanted ? this.#listed[0] : this.#current);
  }

  #press(event) {
    const at = this.#listed.indexOf(this.#marked);
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") this.#leave();
    if (event.key === "Enter" && at >= 0) this.#choose(this.#marked);
    if (step && this.#listed[at + step]) {
      this.#mark(this.#listed[at + step]);
      this.#rows.children[at + step].scrollIntoView({ block: "nearest" });
    }
    if (step || event.key === "Enter") event.preventDefault();
  }
}
