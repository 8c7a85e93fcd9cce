// A scene is a layout, and may have a `photo` to paint into. Scenes are never changed in place.
//
// On a photograph, an object without a seed is real: the photograph shows it, and nothing is painted for it.
// Once it is changed, its box joins the scene's `erase` and it is painted like any other.

import { covered, sameBox } from "./boxes.js";

// Shares of a real object's box. With more erased than these, it is gone, or it shows the cut.
const MOSTLY = 0.6;
const PARTLY = 0.1;

export const newSeed = () => Math.floor(Math.random() * 2 ** 31);

export const isReal = (object) => object.seed == null;

export const fromStart = ({ name, layout, photo }) =>
  photo ? { seed: 0, ...layout, photo: { ...photo, name } } : layout;

/** What the model paints, as a layout file holds it. */
export function layoutOf({ photo, objects, ...rest }) {
  return { objects: objects.filter((each) => !isReal(each)), ...rest };
}

/** What the server needs to paint a scene and label it. */
export function forServer(scene) {
  return { layout: layoutOf(scene), photo: scene.photo?.id, real: scene.objects.filter(isReal) };
}

/** A layout file's edit, made on the photograph of `scene`. Real objects stay unless it erases them. */
export function withLayout({ photo, objects }, layout) {
  const remains = ({ box }) => !layout.erase?.some((gap) => covered(box, gap) > MOSTLY);
  return { ...layout, photo, objects: [...objects.filter(isReal).filter(remains), ...layout.objects] };
}

export function withObject(scene, index, changes) {
  const old = scene.objects[index];
  const changed = { ...old, ...changes };
  if (changed.label === old.label && sameBox(changed.box, old.box) && changed.seed === old.seed) return scene;
  const objects = scene.objects.with(index, { ...changed, seed: changed.seed ?? newSeed() });
  return isReal(old) ? clearing({ ...scene, objects }, [old.box]) : { ...scene, objects };
}

/** The photograph shows this object as it is, so it is neither erased nor painted. */
export function withRealObject(scene, index) {
  const { label, box } = scene.objects[index];
  const erase = scene.erase?.filter((gap) => !sameBox(gap, box));
  return { ...scene, objects: scene.objects.with(index, { label, box }), erase };
}

export function withoutObjects(scene, unwanted) {
  const gaps = unwanted.filter(isReal).map(({ box }) => box);
  return clearing({ ...scene, objects: scene.objects.filter((each) => !unwanted.includes(each)) }, gaps);
}

/** Erase a box of the photograph, and with it the real objects that lie mostly inside. */
export function withErased(scene, gap) {
  const inside = scene.objects.filter((each) => isReal(each) && covered(each.box, gap) > MOSTLY);
  return clearing(withoutObjects(scene, inside), [gap]);
}

/** Erase boxes. Real objects that they would cut into are painted again where they are. */
function clearing(scene, gaps) {
  if (!gaps.length) return scene;
  const lost = scene.objects.filter(
    (each) => isReal(each) && gaps.some((gap) => covered(each.box, gap) > PARTLY),
  );
  const objects = scene.objects.map((each, index) => (lost.includes(each) ? { ...each, seed: index } : each));
  const erased = { ...scene, objects, erase: [...(scene.erase ?? []), ...gaps] };
  return clearing(
    erased,
    lost.map(({ box }) => box),
  );
}
