// Following a pointer from its press to its release.

const DRAG_STARTS_AT = 5; // pixels
const SHORTEST_GAP_MS = 7; // some mice report a thousand times a second

export function follow(press, { drag, click, end }) {
  if (press.button) return;
  press.target.setPointerCapture(press.pointerId);
  const gesture = new AbortController();
  const on = (type, listener) =>
    addEventListener(type, (event) => event.pointerId === press.pointerId && listener(event), {
      signal: gesture.signal,
    });
  let last = null;
  const move = (event) => {
    if (
      last
        ? event.x === last.x && event.y === last.y
        : Math.hypot(event.x - press.x, event.y - press.y) < DRAG_STARTS_AT
    )
      return;
    drag((last = event));
  };
  const release = ({ type }) => {
    gesture.abort();
    if (!last && type === "pointerup") click?.();
    end();
  };
  // A pointermove is held back until the next frame. Browsers that can say so sooner save the picture that wait.
  on(
    "pointerrawupdate",
    (event) => event.timeStamp - (last?.timeStamp ?? 0) > SHORTEST_GAP_MS && move(event),
  );
  on("pointermove", move);
  on("pointerup", release);
  on("pointercancel", release);
}
