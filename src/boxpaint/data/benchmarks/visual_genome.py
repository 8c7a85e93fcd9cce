"""Visual Genome by the rules of sg2im (Johnson et al., 2018), whose release fixes the published counts."""

from collections import Counter
from collections.abc import Container
from dataclasses import replace
from pathlib import Path

import msgspec

from boxpaint.errors import BoxpaintError
from boxpaint.formats import sg2im
from boxpaint.formats.labels import Labels, LabelsBuilder
from boxpaint.formats.notes import Notes
from boxpaint.formats.parsing import read_json, read_lines
from boxpaint.formats.splits import SPLITS
from boxpaint.formats.tree import Tree
from boxpaint.formats.visual_genome import Thing, read_sizes, read_splits, read_things

FULL_SIZE = 108_077
SMALLEST_PICTURE, SMALLEST_BOX = 200, 32  # pixels, on the shorter side
RAREST_CLASS, RAREST_PREDICATE = 2_000, 500  # times seen in training
OBJECTS, RELATIONSHIPS = range(3, 31), range(1, 31)  # a picture


class _End(msgspec.Struct, gc=False):
    object_id: int


class _Relationship(msgspec.Struct, gc=False):
    predicate: str
    subject: _End
    object: _End

    def joins(self, things: Container[int]) -> bool:
        return self.subject.object_id in things and self.object.object_id in things


class _Scene(msgspec.Struct, gc=False):
    relationships: list[_Relationship]
    image_id: int | None = None


def read(tree: Tree, notes: Notes) -> tuple[Labels, set[str]]:
    if preprocessed := sg2im.find(tree):  # the rules are already applied
        return sg2im.read(preprocessed, tree, notes), set(SPLITS)

    objects_file = _needed(tree, "objects.json")
    relationships_file = _needed(tree, "relationships.json")
    class_aliases = _read_aliases(_needed(tree, "object_alias.txt"))
    predicate_aliases = _read_aliases(_needed(tree, "relationship_alias.txt", "predicate_alias.txt"))
    sizes = read_sizes(_needed(tree, "image_data.json"))
    listed = read_splits(_needed(tree, "vg_splits.json"))
    things = read_things(objects_file, notes)

    splits = {}
    for image_id in filter(things.__contains__, listed):
        if min(sizes.get(image_id, (0, 0))) >= SMALLEST_PICTURE:
            splits[image_id] = listed[image_id]
        else:
            notes.add("benchmark: pictures under 200 pixels, left out", f"{image_id}.jpg")
    training = [image_id for image_id in things if splits.get(image_id) == "train"]

    def names_of(thing: Thing) -> list[str]:
        return list(dict.fromkeys(class_aliases.get(name, name) for name in thing.all_names()))

    seen = Counter(name for image_id in training for thing in things[image_id] for name in names_of(thing))
    common = [name for name, count in seen.most_common() if count >= RAREST_CLASS]
    class_ids = {name: number for number, name in enumerate(common, 1)}  # 0 is sg2im's `__image__`
    kept: dict[int, tuple[str, Thing]] = {}
    for image_id in filter(splits.__contains__, things):
        for thing in things[image_id]:
            name = next((name for name in names_of(thing) if name in class_ids), None)
            if name and min(thing.w, thing.h) >= SMALLEST_BOX:
                kept[thing.object_id] = name, thing
            else:
                notes.add("benchmark: boxes of a rare class or under 32 pixels, dropped", f"{image_id}.jpg")

    relationships = _read_relationships(relationships_file, notes)
    predicates: Counter[str] = Counter()
    # As in the release, only training's predicates are lower-cased and merged; others count as written.
    for image_id in training:
        for each in relationships.get(image_id, ()):
            if each.joins(kept):
                plain = each.predicate.lower().strip()
                each.predicate = predicate_aliases.get(plain, plain)
                predicates[each.predicate] += 1

    builder = LabelsBuilder()
    for image_id, split in splits.items():
        own = [thing.object_id for thing in things[image_id] if thing.object_id in kept]
        related = sum(
            each.joins(own) and predicates[each.predicate] >= RAREST_PREDICATE
            for each in relationships.get(image_id, ())
        )
        if len(own) in OBJECTS and related in RELATIONSHIPS:
            builder.add_picture(f"{image_id}.jpg", objects_file, sizes[image_id], split)
            for name, thing in map(kept.__getitem__, own):
                builder.add_box(name, thing.box())
        else:
            reason = "benchmark: pictures without 3 to 30 objects and 1 to 30 relationships, left out"
            notes.add(reason, f"{image_id}.jpg")
    return replace(builder.build(), class_ids=class_ids), set(SPLITS) if len(things) == FULL_SIZE else set()


def _read_relationships(file: Path, notes: Notes) -> dict[int | None, list[_Relationship]]:
    scenes = read_json(file, list[_Scene], "Visual Genome's relationships")
    notes.add("records without an image_id, dropped", file, sum(scene.image_id is None for scene in scenes))
    return {scene.image_id: scene.relationships for scene in scenes}


def _read_aliases(file: Path) -> dict[str, str]:
    """Every name on a line stands for the line's first."""
    lines = ([name.strip() for name in line.split(",")] for _, line in read_lines(file))
    return {name: names[0] for names in lines for name in names}


def _needed(tree: Tree, *names: str) -> Path:
    for name in names:
        if file := tree.named(name):
            return file
    raise BoxpaintError(
        f"{tree.root}: the benchmark needs {names[0]}, or sg2im's vocab.json and .h5 files. "
        "`boxpaint download visual-genome` gets it."
    )
