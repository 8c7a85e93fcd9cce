// Talking to the server.

import { storedPhoto } from "./photo-store.js";

const FIRST_PATIENCE_MS = 20_000;

let instance; // which start of the server this page belongs to
let patience = FIRST_PATIENCE_MS;

/** The server is gone, hung or failing, so the same request may succeed later. */
export class Unavailable extends Error {}

// A seed may have more digits than a JavaScript number holds. It is then text in the page, and digits in JSON.
export const parse = (text) => JSON.parse(text.replace(/(seed":)(\d{16,})/g, '$1"$2"'));
export const stringify = (value) => JSON.stringify(value).replace(/(seed":)"(\d+)"/g, "$1$2");

export async function describeModel() {
  const model = await request("model");
  instance = model.instance;
  return model;
}

/** The answer's JSON, or else its Blob. `photo` is sent again if the server turns out not to have it. */
export async function request(path, body, photo) {
  let answer = await send(path, body);
  const file = answer.status === 404 && photo && (await storedPhoto(photo.id));
  if (file) {
    await request("photos", file);
    answer = await send(path, body);
  }
  const { status, content } = answer;
  if (status === 409) location.reload(); // the model, its size and its classes may all be others now
  if (status === 409 || status === 503) throw new Unavailable("The server is not ready.");
  if (status >= 500) throw new Unavailable("The server failed. Its terminal says why.");
  if (status >= 400) throw new Error(content.detail ?? `The server refused, with status ${status}.`);
  return content;
}

async function send(path, body) {
  try {
    const response = await fetch(`api/${path}`, {
      ...(body && { method: "POST", body: body instanceof Blob ? body : stringify(body) }),
      headers: { "Content-Type": "application/json", ...(instance && { "Boxpaint-Instance": instance }) },
      signal: AbortSignal.timeout(patience),
    });
    const json = response.headers.get("Content-Type") === "application/json";
    return { status: response.status, content: json ? parse(await response.text()) : await response.blob() };
  } catch (error) {
    if (error.name === "TimeoutError") patience *= 2; // a slow machine must get its answer in the end
    throw new Unavailable(
      `The server is not answering. This browser keeps your work: run boxpaint edit again, on port ${location.port}.`,
    );
  }
}
