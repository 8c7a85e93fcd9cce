// The list of objects, the selected object's fields and the truncation slider.

import { between, placed, sizeOf } from "./boxes.js";
import { classRow, element, find, markChosen, setText, showClass } from "./page.js";
import { isReal, withObject } from "./scene.js";

export class Panels {
  #list = find("#objects");
  #numbers = [...document.querySelectorAll(".numbers input")]; // x, y, width, height
  #scrolledTo;
  #editor;

  constructor(editor) {
    const { work } = (this.#editor = editor);
    this.#numbers.forEach((input, at) => {
      input.oninput = () => this.#type(at, input.valueAsNumber);
      input.onchange = input.onblur = () => work.commit();
      input.onkeydown = ({ key }) => {
        if (key === "Escape") work.cancel();
        if (key === "Enter" || key === "Escape") input.blur();
      };
    });
    const slider = find("#truncation");
    slider.oninput = () => work.preview({ ...work.scene, truncation: slider.valueAsNumber });
    slider.onchange = () => work.commit();
    slider.onpointerup = () => {
      work.commit();
      slider.blur(); // the arrow keys go back to the selected box
    };
  }

  render() {
    const { work, colours } = this.#editor;
    const { object, scene } = work;
    if (!work.inGesture) this.#renderList();
    find("#inspector").disabled = !object;
    find("#object-label").textContent = object?.label ?? "Nothing selected";
    find("#object-swatch").style.background = colours.get(object?.label) ?? "";
    const pixels = object ? this.#pixels(object.box) : [];
    this.#numbers.forEach((input, at) => {
      if (input !== document.activeElement || !work.inGesture) input.value = pixels[at] ?? "";
    });
    find("#truncation").value = scene.truncation ?? 1;
    find("#truncation-value").textContent = (scene.truncation ?? 1).toFixed(2);
  }

  #renderList() {
    const { work, colours, stage } = this.#editor;
    const { objects, photo } = work.scene;
    // Rows are reused, never replaced: a press on one may commit a typed number, and must still end in a click.
    const rows = this.#list.children;
    while (rows.length > objects.length) this.#list.lastChild.remove();
    for (let index = rows.length; index < objects.length; index++) {
      const row = classRow(() => this.#editor.choose(index), element("small", {}));
      row.onpointerenter = () => stage.hover(index);
      row.onpointerleave = () => stage.hover(null);
      this.#list.append(row);
    }
    objects.forEach((object, index) => {
      const origin = isReal(object) ? "real" : "painted";
      showClass(rows[index], object.label, colours.get(object.label)).className = photo ? origin : "";
      setText(rows[index].lastChild, photo ? origin : this.#pixels(object.box).slice(2).join(" × "));
    });
    find("#object-count").textContent = objects.length;
    markChosen(this.#list, work.selected);
    const row = this.#list.children[work.selected];
    // In a narrow window the list has no scroll bar of its own, and the whole column would jump.
    if (row !== this.#scrolledTo && this.#list.scrollHeight > this.#list.clientHeight) {
      row?.scrollIntoView({ block: "nearest" });
    }
    this.#scrolledTo = row;
  }

  #side(at) {
    return this.#editor.size[at % 2];
  }

  #pixels(box) {
    return [box[0], box[1], ...sizeOf(box)].map((value, at) => Math.round(value * this.#side(at)));
  }

  #type(at, pixels) {
    const { work } = this.#editor;
    if (!work.object || !(pixels >= (at < 2 ? 0 : 1))) return;
    const old = work.object.box;
    const [x, y, width, height] = [old[0], old[1], ...sizeOf(old)].with(at, pixels / this.#side(at));
    const box = at < 2 ? placed([x, y], [width, height]) : between([x, y], [x + width, y + height]);
    work.preview(withObject(work.scene, work.selected, { box }));
  }
}
