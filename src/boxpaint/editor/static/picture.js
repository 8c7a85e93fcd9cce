// The picture under the boxes. Whenever it is not the scene's own, it is dimmed and says why.

import { request, Unavailable } from "./api.js";
import { find } from "./page.js";
import { layoutOf } from "./scene.js";

const LATE_MS = 1000;

export class Picture {
  #canvas = find("#picture");
  #context = this.#canvas.getContext("2d");
  #original = find("#original"); // the photograph as it was opened
  #photoId = null; // of the photograph in both canvases
  #regions = []; // those pasted onto it
  #wanted; // what the picture was last asked to show
  #lateTimer = null;
  #editor;

  constructor(editor) {
    this.#editor = editor;
  }

  render() {
    const { work, view, queue } = this.#editor;
    const { scene, inGesture } = work;
    this.#original.hidden = !(view.comparing && scene.photo);
    const masks = !scene.photo && view.masks;
    const query = new URLSearchParams({ encoding: "rgba", draft: inGesture, ...(masks && { masks }) });
    const wanted = JSON.stringify([layoutOf(scene), scene.photo?.id, String(query)]);
    if (wanted === this.#wanted) return;
    this.#wanted = wanted;
    this.#expect();
    const asked = performance.now();
    const run = async () => {
      await (scene.photo ? this.#inpaint(scene, query) : this.#paint(scene, query));
      this.#report(null);
      if (wanted === this.#wanted) find("#frame").ariaBusy = false;
      else this.#expect();
      if (!inGesture) find("#timing").textContent = `Painted in ${Math.round(performance.now() - asked)} ms`;
    };
    queue.picture(run, (error) =>
      this.#report(error instanceof Unavailable ? `${error.message} Trying again…` : error.message),
    );
  }

  /** Ask again for a picture that the server refused. */
  retry() {
    this.#wanted = null;
  }

  #expect() {
    find("#frame").ariaBusy = true;
    if (!find("#trouble").hidden) return;
    this.#lateTimer ??= setTimeout(() => this.#report("Waiting for the server…"), LATE_MS);
  }

  #report(trouble) {
    clearTimeout(this.#lateTimer);
    this.#lateTimer = null;
    Object.assign(find("#trouble"), { textContent: trouble ?? "", hidden: !trouble });
    find("#frame").classList.toggle("outdated", Boolean(trouble));
    if (trouble) find("#timing").textContent = "";
  }

  async #paint(scene, query) {
    const { width, height } = this.#editor.model;
    const { picture, masks } = await request(`paint?${query}`, layoutOf(scene));
    if (this.#canvas.width !== width || this.#canvas.height !== height)
      Object.assign(this.#canvas, { width, height });
    this.#photoId = null;
    this.#context.putImageData(decoded(picture, width), 0, 0);
    Object.assign(find("#masks"), masks ? { src: masks, hidden: false } : { hidden: true });
  }

  /** The server sends pixels only for regions that are new, and only regions of the canvas are redrawn. */
  async #inpaint(scene, query) {
    const { photo } = scene;
    if (photo.id !== this.#photoId) await this.#load(photo);
    const known = new Map(this.#regions.map((region) => [region.key, region]));
    const edit = { photo: photo.id, layout: layoutOf(scene), known: [...known.keys()] };
    const regions = (await request(`inpaint?${query}`, edit, photo)).map(
      ({ key, box, picture }) => known.get(key) ?? { key, box, image: decoded(picture, box[2] - box[0]) },
    );
    for (const { box, image } of this.#regions.filter((each) => !regions.includes(each))) {
      const place = [box[0], box[1], image.width, image.height];
      this.#context.drawImage(this.#original, ...place, ...place);
    }
    for (const { box, image } of regions) this.#context.putImageData(image, box[0], box[1]);
    this.#regions = regions;
  }

  async #load(photo) {
    const bitmap = await createImageBitmap(await request(`photos/${photo.id}`, null, photo));
    for (const canvas of [this.#original, this.#canvas]) {
      Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
      canvas.getContext("2d").drawImage(bitmap, 0, 0);
    }
    bitmap.close();
    find("#masks").hidden = true;
    [this.#photoId, this.#regions] = [photo.id, []];
  }
}

/** From rows of RGBA bytes in base64. */
function decoded(base64, width) {
  const text = atob(base64);
  const bytes = new Uint8ClampedArray(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new ImageData(bytes, width);
}
