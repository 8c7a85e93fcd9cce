// Icons, each one stroked path on a grid of 20.

const PATHS = {
  bin: "M4 6h12M8 6V4h4v2M5.5 6l.7 10h7.6l.7-10M8.5 9v4M11.5 9v4",
  chevron: "M6.5 8.5l3.5 3.5 3.5-3.5",
  copy: "M7.5 7.5h9v9h-9zM12.5 4.5v-1h-9v9h1",
  dice: "M6 3.5h8a2.5 2.5 0 0 1 2.5 2.5v8a2.5 2.5 0 0 1-2.5 2.5H6a2.5 2.5 0 0 1-2.5-2.5V6A2.5 2.5 0 0 1 6 3.5M7 7h.1v.1H7zM10 10h.1v.1H10zM13 13h.1v.1H13z",
  draw: "M15 9V4H4v11h5M14.5 11.5v6M11.5 14.5h6",
  erase:
    "M8 16l-4.2-4.2a1 1 0 0 1 0-1.4l6.4-6.4a1 1 0 0 1 1.4 0l4.6 4.6a1 1 0 0 1 0 1.4L10.2 16zM7 7.2l6 6M10 16h6",
  keyboard: "M2.5 5h15v10h-15zM6 8.5h.1M8.7 8.5h.1M11.3 8.5h.1M14 8.5h.1M7 12h6",
  left: "M12 5.5L7.5 10l4.5 4.5",
  minus: "M5 10h10",
  open: "M3 4.5h5l1.5 2H17v9H3z",
  plus: "M5 10h10M10 5v10",
  pointer: "M5 3.5l10.5 6-4.7 1.5-2.3 4.8z",
  redo: "M12.5 4.5L16 8l-3.5 3.5M16 8H8a3.8 3.8 0 0 0 0 7.6h3",
  refresh: "M15.5 7.5A6 6 0 1 0 16 11M16 3.5v4h-4",
  right: "M8 5.5l4.5 4.5L8 14.5",
  save: "M10 3.5v9M6.5 9l3.5 3.5L13.5 9M4 16h12",
  undo: "M7.5 4.5L4 8l3.5 3.5M4 8h8a3.8 3.8 0 0 1 0 7.6H9",
};
const SVG = "http://www.w3.org/2000/svg";

export function addIcons() {
  for (const button of document.querySelectorAll("[data-icon]")) {
    const icon = document.createElementNS(SVG, "svg");
    icon.setAttribute("viewBox", "0 0 20 20");
    icon.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[button.dataset.icon]);
    button.prepend(icon);
  }
}
