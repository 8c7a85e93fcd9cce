// Opening layout files, and saving layouts and pictures.

import { paint, request } from "./api.js";
import { element, find, notify } from "./page.js";

/** A short name for some text (FNV-1a). A picture and its layout get the same one. */
export function digest(text) {
  let hash = 0x811c9dc5;
  for (const character of text) hash = Math.imul(hash ^ character.codePointAt(0), 0x01000193);
  return (hash >>> 0).toString(16).padStart(8, "0");
}

export function saveLayout({ model, work: { layout } }) {
  const text = `${JSON.stringify(layout)}\n`.replace(/\{"label"/g, "\n  $&");
  download(model, layout, "json", `data:application/json;charset=utf-8,${encodeURIComponent(text)}`);
}

/** Painted afresh, since the picture on the page may be a step behind the layout. */
export async function savePicture({ model, work: { layout } }) {
  try {
    download(model, layout, "png", (await paint(layout)).picture);
  } catch (error) {
    notify(error.message);
  }
}

function download(model, layout, suffix, href) {
  element("a", { href, download: `${model.name}-${digest(JSON.stringify(layout))}.${suffix}` }).click();
}

/** Open the files that are picked, or dropped on the page. */
export function acceptFiles({ work, starts }) {
  async function open(file) {
    try {
      const layouts = await request("read", file);
      work.commit(layouts[0], null);
      if (layouts.length === 1) return;
      starts.offer(layouts.map((layout, at) => ({ name: `${file.name}, layout ${at}`, layout })));
      work.select(null);
      notify(`${file.name}: ${layouts.length} layouts are now under “Start from”.`);
    } catch (error) {
      notify(`${file.name}: ${error.message}`);
    }
  }
  const input = find("#file");
  input.onchange = () => open(input.files[0]).then(() => (input.value = ""));
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    if (event.dataTransfer.files.length) open(event.dataTransfer.files[0]);
  });
}
