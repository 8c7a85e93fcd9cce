// Talking to the server.

import { notify } from "./page.js";

const RETRY_MS = 1500;

class Unreachable extends Error {}

/** A seed may be too large for a JavaScript number. It then keeps its digits, and is written back whole. */
export function parse(text) {
  return JSON.parse(text, (_, value, context) =>
    typeof value === "number" && value > Number.MAX_SAFE_INTEGER ? JSON.rawJSON(context.source) : value,
  );
}

export async function request(path, body) {
  const options = body && { method: "POST", body, headers: { "Content-Type": "application/json" } };
  const response = await fetch(`api/${path}`, options).catch(() => null);
  if (!response || response.status === 503) {
    throw new Unreachable("The server is not answering. Your work is kept: run boxpaint edit again.");
  }
  if (response.status >= 500) throw new Error("The server failed. Its terminal says why.");
  const answer = parse(await response.text());
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

export const paint = (layout, options = {}) =>
  request(`paint?${new URLSearchParams(options)}`, JSON.stringify(layout));

/** Keeps one request in flight. Each image waits for its newest layout only, so stale ones are never sent. */
export class Painter {
  #picture = null;
  #thumbnails = new Map();
  #busy = false;
  #paused = false;

  picture(layout, options, show) {
    this.#picture = { layout, options, show };
    this.#work();
  }

  thumbnail(image, layout) {
    const job = {
      image,
      layout,
      show: ({ picture }) => this.#thumbnails.has(image) || finish(image, picture),
    };
    image.classList.add("stale");
    this.#thumbnails.set(image, job);
    this.#work();
  }

  /** Thumbnails would slow the picture down during a drag. */
  pauseThumbnails(paused) {
    this.#paused = paused;
    this.#work();
  }

  async #work() {
    if (this.#busy) return;
    this.#busy = true;
    await null; // let the rest of this event say what it wants painted
    for (let job; (job = this.#next());) await this.#send(job);
    this.#busy = false;
  }

  #next() {
    const picture = this.#picture;
    this.#picture = null;
    if (picture || this.#paused) return picture;
    for (const [image, job] of this.#thumbnails) {
      this.#thumbnails.delete(image);
      if (image.isConnected) return job;
    }
  }

  async #send(job) {
    try {
      job.show(await paint(job.layout, job.options));
    } catch (error) {
      notify(error.message);
      if (error instanceof Unreachable) {
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
        if (!job.image) this.#picture ??= job;
        else if (!this.#thumbnails.has(job.image)) this.#thumbnails.set(job.image, job);
      }
    }
  }
}

function finish(image, picture) {
  image.src = picture;
  image.classList.remove("stale");
}
