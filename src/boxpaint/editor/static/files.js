// Opening photographs and layout files, and saving layouts, pictures and labels.

import { request, stringify } from "./api.js";
import { element, find, notify } from "./page.js";
import { storePhoto } from "./photo-store.js";
import { forServer, fromStart, layoutOf, withLayout } from "./scene.js";
import { warnOnLeaving } from "./work.js";

export function saveLayout({ model, work: { scene } }) {
  const text = `${stringify(layoutOf(scene))}\n`.replace(/\{"label"/g, "\n  $&");
  download(model, scene, "json", new Blob([text], { type: "application/json" }));
}

export const savePicture = (editor) => savePainted(editor, "picture", "png");

export const saveDataset = (editor) => savePainted(editor, "dataset", "zip");

/** Painted afresh, since the picture on the page may be a step behind the scene. */
async function savePainted({ model, work: { scene } }, path, suffix) {
  try {
    download(model, scene, suffix, await request(path, forServer(scene), scene.photo));
  } catch (error) {
    notify(`Nothing was saved. ${error.message}`);
  }
}

/** The files of one scene get the same name, which ends in a hash of it (FNV-1a). */
function download(model, scene, suffix, blob) {
  let hash = 0x811c9dc5;
  for (const character of JSON.stringify(scene))
    hash = Math.imul(hash ^ character.codePointAt(0), 0x01000193);
  const stem = `${scene.photo?.name ?? model.name}-${(hash >>> 0).toString(16).padStart(8, "0")}`;
  const href = URL.createObjectURL(blob);
  element("a", { href, download: `${stem}.${suffix}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Open the files that are picked, or dropped on the page. Photographs come first, to put layouts on. */
export function acceptFiles(editor) {
  const isPicture = (file) => file.type.startsWith("image/");
  async function open(files) {
    for (const file of [...files].sort((a, b) => isPicture(b) - isPicture(a))) {
      try {
        await (isPicture(file) ? openPhoto : openLayouts)(editor, file);
      } catch (error) {
        notify(`${file.name}: ${error.message}`);
      }
    }
  }
  const input = find("#file");
  if (editor.can("inpainting")) input.accept += ",image/*";
  input.onchange = () => open(input.files).then(() => (input.value = ""));
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    open(event.dataTransfer.files);
  });
}

async function openPhoto(editor, file) {
  const { model, work, starts, picture } = editor;
  if (!editor.can("inpainting")) {
    throw new Error(`is a picture, and ${model.name} cannot paint into one. Open a layout file (.json).`);
  }
  if (file.size > model.most_photo_bytes) {
    throw new Error(
      `is over ${model.most_photo_bytes / 2 ** 20} MiB, the editor's limit. Save it as a JPEG.`,
    );
  }
  const photo = await request("photos", file);
  if (!(await storePhoto(photo.id, file))) warnOnLeaving();
  picture.retry();
  if (photo.id === work.scene.photo?.id) return editor.render(); // the edits made on it stay
  const known = starts.withPhoto(photo);
  const start = known ?? { name: file.name.replace(/\.\w+$/, ""), layout: { objects: [] }, photo };
  if (!known) {
    starts.offer([start]);
    notify(`${file.name} has no labels. To label an object that it shows, draw a box round it and press P.`);
  }
  work.commit(fromStart(start), null);
}

async function openLayouts(editor, file) {
  const { work, starts } = editor;
  if (file.type && !/json|^text\//.test(file.type))
    throw new Error("is neither a layout file nor a picture.");
  const layouts = await request("read", file);
  const { photo } = work.scene;
  if (!photo && layouts.some(({ erase }) => erase?.length)) {
    const fix = editor.can("inpainting") ? "Open the photograph first" : "Use a patch model";
    throw new Error(`is an edit of a photograph. ${fix}.`);
  }
  // The photograph as it was opened, so that real objects which have been moved since come back.
  const { objects } = (photo && starts.withPhoto(photo)?.layout) ?? work.scene;
  const scenes = layouts.map((layout) => (photo ? withLayout({ photo, objects }, layout) : layout));
  if (scenes.length > 1) {
    const named = scenes.map(({ photo, ...layout }, at) => ({ name: `${file.name} ${at}`, layout, photo }));
    starts.offer(named);
    notify(`${file.name}: ${layouts.length} layouts are now under “Start from”.`);
  }
  work.commit(scenes[0], null);
}
