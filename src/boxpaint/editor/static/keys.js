// From key presses to commands.

import { between, shifted, sizeOf } from "./boxes.js";
import { find } from "./page.js";
import { withObject } from "./scene.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const PUNCTUATION = { BracketLeft: "[", BracketRight: "]" };

export function listenToKeys(editor) {
  const { work, stage, commands } = editor;
  const held = new Map(); // from the code of a key that is down to the command that lasts as long
  const release = (code) => {
    held.get(code)?.hold(false);
    held.delete(code);
  };

  addEventListener("keydown", (event) => {
    const { key, target } = event;
    const name = nameOf(event);
    const command = commands.forKey(name);
    const typing = target.matches(ARROWS[key] ? "input" : "input:not([type=range])");
    if ((find("dialog[open]") || typing) && !command?.anywhere) return;
    if (stage.pressed && key === "Escape") return stage.cancel();
    if (ARROWS[key]) return nudge(editor, event);
    if (!command) return;
    if (name === "Space" && target.matches("button:focus-visible") && !find("#stage:hover")) return;
    event.preventDefault();
    if (command.hold) {
      if (!event.repeat) held.set(event.code, command).get(event.code).hold(true);
    } else if (!stage.pressed) {
      work.commit(); // ends a move by the arrow keys, or the typing of a number
      if (command.enabled?.() ?? true) command.run();
    }
  });
  addEventListener("keyup", (event) => {
    if (held.has(event.code)) event.preventDefault(); // Space would press the button that has the focus
    release(event.code);
    if (ARROWS[event.key] && !event.target.matches("input") && !stage.pressed) work.commit();
  });
  addEventListener("blur", () => [...held.keys()].forEach(release));
}

/** As the table of commands writes it. A letter of another alphabet goes by its place on the keyboard. */
function nameOf({ key, code, ctrlKey, metaKey, shiftKey, altKey }) {
  if (/^[^\0-\x7f]+$/.test(key)) key = PUNCTUATION[code] ?? code.replace(/^(Key|Digit)/, "");
  const plain = key === " " ? "Space" : key.length === 1 ? key.toUpperCase() : key;
  // Many keyboards need Alt or AltGr to type a bracket. Alt with a letter belongs to the browser.
  if (altKey) return plain.replace(/\w/g, "");
  return ctrlKey || metaKey ? `Ctrl+${shiftKey ? "Shift+" : ""}${plain}` : plain;
}

function nudge({ work, stage, size }, event) {
  if (!work.object) return;
  event.preventDefault();
  if (stage.pressed) return;
  const { box } = work.object;
  const steps = ARROWS[event.key].map((step, at) => (step * (event.shiftKey ? 8 : 1)) / size[at]);
  const far = sizeOf(box).map((side, at) => box[at] + Math.max(side + steps[at], 1 / size[at]));
  const changed = event.altKey ? between(box.slice(0, 2), far) : shifted(box, ...steps);
  work.preview(withObject(work.scene, work.selected, { box: changed }));
}
