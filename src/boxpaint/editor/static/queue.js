// The order in which pictures are asked for.

import { Unavailable } from "./api.js";

const RETRY_MS = 1500;

/** Keeps one request in flight. Each image waits for its newest job only, so stale ones are never sent. */
export class PaintQueue {
  #picture = null;
  #thumbnails = new Map();
  #busy = false;
  #paused = false;

  /** `run` paints and shows the main picture. `failed` hears of each try that fails. */
  picture(run, failed) {
    this.#picture = { run, failed };
    this.#work();
  }

  /** `paint` gives a Blob. The image is dimmed until it shows its newest one. */
  thumbnail(image, paint) {
    const run = async () => {
      const blob = await paint();
      if (this.#thumbnails.has(image)) return;
      const url = (image.src = URL.createObjectURL(blob));
      image.onload = () => URL.revokeObjectURL(url);
      image.classList.remove("stale");
    };
    image.classList.add("stale");
    this.#thumbnails.set(image, { image, run });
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
    for (let job; (job = this.#next());) await this.#try(job);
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

  async #try(job) {
    try {
      await job.run();
    } catch (error) {
      job.failed?.(error);
      if (!(error instanceof Unavailable)) return;
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      if (!job.image) this.#picture ??= job;
      else if (!this.#thumbnails.has(job.image)) this.#thumbnails.set(job.image, job);
    }
  }
}
