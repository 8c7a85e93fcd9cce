// The list of objects, the selected object's fields and the truncation slider.

import { between, placed, sizeOf } from "./boxes.js";
import { classRow, element, find, markChosen } from "./page.js";
import { withObject } from "./work.js";

export class Panels {
  #list = find("#objects");
  #numbers = [...document.querySelectorAll(".numbers input")]; // x, y, width, height
  #listed;
  #scrolledTo;
  #editor;

  constructor(editor) {
    const { work } = (this.#editor = editor);
    this.#numbers.forEach((input, at) => {
      input.oninput = () => this.#type(at, input.valueAsNumber);
      input.onchange = input.onblur = () => work.commit();
      input.onkeydown = ({ key }) => (key === "Enter" || key === "Escape" ? input.blur() : undefined);
    });
    const slider = find("#truncation");
    slider.oninput = () => work.preview({ ...work.layout, truncation: slider.valueAsNumber });
    slider.onchange = slider.onpointerup = () => work.commit();
  }

  render() {
    const { work, colours } = this.#editor;
    const { object, layout } = work;
    if (!work.inGesture) this.#renderList();
    find("#inspector").disabled = !object;
    find("#object-label").textContent = object?.label ?? "Nothing selected";
    find("#object-swatch").style.background = colours.get(object?.label) ?? "";
    const pixels = object ? this.#pixels(object.box) : [];
    this.#numbers.forEach((input, at) => {
      if (input !== document.activeElement || !work.inGesture) input.value = pixels[at] ?? "";
    });
    find("#truncation").value = layout.truncation ?? 1;
    find("#truncation-value").textContent = (layout.truncation ?? 1).toFixed(2);
  }

  #renderList() {
    const { work, colours, stage } = this.#editor;
    const entries = work.layout.objects.map(({ label, box }) => [
      label,
      this.#pixels(box).slice(2).join(" × "),
    ]);
    if (this.#listed !== JSON.stringify(entries)) {
      this.#listed = JSON.stringify(entries);
      const rows = entries.map(([label, size], index) =>
        Object.assign(
          classRow(label, colours.get(label), () => work.select(index), element("small", {}, size)),
          {
            onpointerenter: () => stage.hover(index),
            onpointerleave: () => stage.hover(null),
          },
        ),
      );
      this.#list.replaceChildren(...rows);
      find("#object-count").textContent = rows.length;
    }
    markChosen(this.#list, work.selected);
    const row = this.#list.children[work.selected];
    // In a narrow window the list has no scroll bar of its own, and the whole column would jump.
    if (row !== this.#scrolledTo && this.#list.scrollHeight > this.#list.clientHeight) {
      row?.scrollIntoView({ block: "nearest" });
    }
    this.#scrolledTo = row;
  }

  #side(at) {
    return at % 2 ? this.#editor.model.height : this.#editor.model.width;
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
    work.preview(withObject(work.layout, work.selected, { box }));
  }
}
