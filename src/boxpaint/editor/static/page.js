// Finding and making elements. Text only ever enters the page as text nodes.

export const find = (selector) => document.querySelector(selector);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A button in a list: a class's colour and name, then anything else. */
export function classRow(name, colour, onclick, ...rest) {
  const swatch = element("i", { className: "swatch" });
  swatch.style.background = colour;
  const text = element("span", { className: "name" }, name);
  return element("button", { title: name, onclick }, swatch, text, ...rest);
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
