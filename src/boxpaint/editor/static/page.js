// Finding and making elements. Text only ever enters the page as text nodes.

export const find = (selector) => document.querySelector(selector);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A button in a list: a class's colour and name, then anything else. */
export function classRow(onclick, ...rest) {
  const parts = [element("i", { className: "swatch" }), element("span", { className: "name" })];
  return element("button", { onclick }, ...parts, ...rest);
}

export function showClass(row, name, colour) {
  row.children[0].style.background = colour;
  setText(row.children[1], (row.title = name));
  return row;
}

/** Replacing a text node between a press and its release can cost the click, so equal text is left alone. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** A click outside closes a dialog. A click counts only if its press, too, came while the dialog was open. */
export function closeOnOutsideClick(dialog) {
  let pressed = null;
  const outside = ({ x, y }) => {
    const { left, right, top, bottom } = dialog.getBoundingClientRect();
    return x < left || x > right || y < top || y > bottom;
  };
  dialog.onpointerdown = (event) => (pressed = event);
  dialog.onclose = () => (pressed = null);
  const click = (event) => {
    if (!event.detail) return; // from the keyboard
    if (!pressed) event.stopPropagation();
    else if (outside(pressed) && outside(event)) dialog.close();
  };
  dialog.addEventListener("click", click, { capture: true });
}

export function markChosen(list, index) {
  [...list.children].forEach((child, at) => child.setAttribute("aria-pressed", at === index));
}

let noticeTimer;

export function notify(message) {
  const notice = Object.assign(find("#notice"), { textContent: message, hidden: false });
  notice.onclick = () => (notice.hidden = true);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(notice.onclick, 2500 + 50 * message.length);
}
