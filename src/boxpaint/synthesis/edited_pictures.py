"""The methods `transplant` and `inpaint`: real pictures at their own size, with more objects in them."""

from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from boxpaint.data.images import open_rgb
from boxpaint.data.split import Split
from boxpaint.evaluation.probe import Probe
from boxpaint.inference.latents import with_seeds
from boxpaint.inference.model import Model
from boxpaint.layout import Layout
from boxpaint.runtime.seeds import derive_seed
from boxpaint.synthesis.checking import painted_and_checked
from boxpaint.synthesis.class_plan import ClassPlan
from boxpaint.synthesis.donors import white_of
from boxpaint.synthesis.made import Made, SourceNames, SourcePicture, as_layout
from boxpaint.synthesis.placer import Addition, Placer
from boxpaint.synthesis.pose import Pose

_HOSTS = 8  # real pictures tried, until one has room
_GAINS = 0.8, 1.25  # the most that a real object's colours are changed to suit another picture


class EditedPictures:
    chunk = 1

    def __init__(
        self,
        model: Model,
        split: Split,
        placer: Placer,
        plan: ClassPlan,
        seed: int,
        *,
        paints: bool,
        probe: Probe | None,
    ) -> None:
        """`paints`: the model paints new objects, which `probe` checks. Otherwise real ones are moved."""
        self._model, self._split, self._placer, self._plan, self._seed = model, split, placer, plan, seed
        self._paints, self._probe, self._names = paints, probe, SourceNames(split)
        self._cut_out = cache(placer.cut_out)

    def make(self, first: int) -> list[Made]:
        split, random = self._split, np.random.default_rng(derive_seed(self._seed, "synthesis", first))
        index, picture, additions = self._host(self._plan.labels(first, random), random)
        added = asked = Layout(
            objects=[
                thing
                for each in additions
                for thing in as_layout(each.boxes, each.donor.labels, split.classes).objects
            ]
        )
        origins = []
        if self._paints:
            [(picture, added)] = painted_and_checked(
                lambda layouts: [self._model.inpaint(picture, each) for each in layouts],
                [with_seeds(asked, self._seed, first)],
                self._probe,
            )
        else:
            white = white_of(picture)
            for donor, pose, boxes in additions:
                gains = (white / donor.white).clip(*_GAINS)
                self._cut_out(donor).paste(picture, boxes[0] * (picture.size * 2), pose, gains)
                origins.append(self._source(donor.picture, pose))

        pose = self._placer.pose(random)
        if picture.width != picture.height:  # it keeps its shape
            pose = pose._replace(turns=pose.turns // 2 * 2)
        rows = slice(*split.offsets[index : index + 2])
        boxes = np.vstack([split.boxes[rows], *(each.box for each in added.objects)])
        labels = np.array([*split.labels[rows], *(split.classes.index(each.label) for each in added.objects)])
        made = Made(
            pose.picture(picture),
            as_layout(pose.boxes(boxes), labels, split.classes),
            [self._source(index, pose), *origins],
            new=len(added.objects),
            failed=len(asked.objects) - len(added.objects),
            as_jpeg=Path(split.files[index]).suffix.lower() in (".jpg", ".jpeg"),
        )
        return [made]

    def _host(
        self, wanted: list[int], random: np.random.Generator
    ) -> tuple[int, Image.Image, list[Addition]]:
        """A real picture with places for the objects: for all if their number was asked for, else for any."""
        needed, tried = len(wanted) if self._plan.is_exact else 1, []
        for index in random.choice(len(self._split), min(len(self._split), _HOSTS), replace=False).tolist():
            picture = open_rgb(self._split.files[index], self._split.levels)
            tried.append((index, picture, self._placer.place(index, picture, wanted, random)))
            tried = [max(tried, key=lambda each: len(each[2]))]
            if len(tried[0][2]) >= needed:
                break
        return tried[0]

    def _source(self, index: int, pose: Pose) -> SourcePicture:
        return SourcePicture(self._names[index], pose.mirrored, pose.turns or None)
