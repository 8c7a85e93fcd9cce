// Following a pointer from its press to its release.

const SHORTEST_GAP_MS = 7; // some mice report a thousand times a second

/** How many pixels a pointer may slip while it still counts as clicking. */
export const slop = ({ pointerType }) => (pointerType === "mouse" ? 5 : 12);

export const distance = (one, other) => Math.hypot(one.x - other.x, one.y - other.y);

/** Calls `drag` for each move, or `click` if there was none, then `end`. Returns a function that cancels. */
export function follow(press, { drag, click, end, cancel }) {
  const gesture = new AbortController();
  const on = (type, listener) =>
    addEventListener(type, (event) => event.pointerId === press.pointerId && listener(event), {
      signal: gesture.signal,
    });
  let last = null;
  const move = (event) => {
    if (last ? distance(event, last) > 0 : distance(event, press) >= slop(press)) drag((last = event));
  };
  const stop = () => {
    if (gesture.signal.aborted) return;
    gesture.abort();
    cancel?.();
  };
  // A pointermove is held back until the next frame. Browsers that can say so sooner save the picture that wait.
  on(
    "pointerrawupdate",
    (event) => event.timeStamp - (last?.timeStamp ?? 0) > SHORTEST_GAP_MS && move(event),
  );
  on("pointermove", move);
  on("pointerup", () => {
    gesture.abort();
    if (!last) click?.();
    end?.();
  });
  on("pointercancel", stop);
  return stop;
}
