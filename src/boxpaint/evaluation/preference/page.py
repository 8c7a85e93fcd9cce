"""Building the comparison page, which works offline and says nothing of where a picture came from."""

import hashlib
import json
from importlib.resources import files
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from boxpaint.data.dataset import Dataset
from boxpaint.data.images import open_rgb
from boxpaint.data.split import Split
from boxpaint.data.transforms import Transform
from boxpaint.drawing import data_url, distinct_colour
from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.evaluation.preference.tally import KEY_NAME, QUESTIONS, Key, Side
from boxpaint.evaluation.sources import FolderSource, ModelSource, open_source
from boxpaint.evaluation.splits import scored_split
from boxpaint.inference.model import Model
from boxpaint.runtime.devices import DeviceLike
from boxpaint.runtime.files import require_unused_folder, write_whole
from boxpaint.runtime.seeds import derive_seed
from boxpaint.runtime.terminal import printable

PAGE_NAME = "study.html"


def build_study(
    first: Path,
    second: Path,
    dataset: Dataset,
    out: Path,
    question: str = "fidelity",
    pairs: int = 50,
    split: str | None = None,
    seed: int = 0,
    device: DeviceLike = None,
) -> int:
    """Write the page and its key, and count the pairs. Each side is a model or a folder of pictures."""
    if question not in QUESTIONS:
        raise BoxpaintError(unknown_name("question", question, QUESTIONS))
    require_unused_folder(out)
    opened = [open_source(each, device) for each in (first, second)]
    scored = scored_split(dataset, split, [each for each in opened if isinstance(each, Model)])
    whole, unseen = dataset.splits[scored.listed_name], set(scored.dataset.splits[scored.name].files)
    sources = [
        ModelSource(each, seed) if isinstance(each, Model) else FolderSource(each, whole) for each in opened
    ]
    folders = [source for source in sources if isinstance(source, FolderSource)]
    shown_by_all = unseen.intersection(*(folder.samples for folder in folders))
    in_both = [at for at, file in enumerate(whole.files) if file in shown_by_all]
    if not in_both:
        raise BoxpaintError(
            f"{' and '.join(str(folder.path) for folder in folders)}: no layout has a picture on both sides. "
            f"Name pictures like {Path(min(unseen)).stem}.png, or choose another --split."
        )
    random = np.random.default_rng(derive_seed(seed, "study"))
    positions = random.permutation(in_both)[:pairs].tolist()
    ones, others = (_pictures(source, whole, positions) for source in sources)
    # Each side is on the left in half of the pairs.
    first_is: list[Side] = ["left" if rank % 2 else "right" for rank in random.permutation(len(positions))]

    trials, colours = [], {name: distinct_colour(at) for at, name in enumerate(dataset.classes)}
    for position, side, one, other in zip(positions, first_is, ones, others, strict=True):
        size = min(one.size, other.size)  # a difference in size would give the side away
        shown = [data_url(Transform(size).picture(each)) for each in (one, other)]
        trial: dict[str, object] = dict(
            zip(("left", "right"), shown if side == "left" else shown[::-1], strict=True)
        )
        if question == "alignment":
            # The page draws these itself, since a browser has the fonts for names in any script.
            trial["layout"] = [
                {"label": each.label, "box": each.box, "colour": colours[each.label]}
                for each in whole[position].layout.objects
            ]
        trials.append(trial)
    content = {"question": QUESTIONS[question], "trials": trials}
    study = hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]
    key = Key(
        study,
        question,
        printable(str(first)),
        printable(str(second)),
        [printable(whole.paths[at].name) for at in positions],
        first_is,
    )
    page = files(__package__).joinpath("page.html").read_text("utf-8")
    write_whole(out / KEY_NAME, msgspec.json.format(msgspec.json.encode(key)))
    embedded = json.dumps(content | {"id": study}).replace("<", "\\u003c")  # a name must not end the script
    write_whole(out / PAGE_NAME, page.replace("STUDY_JSON", embedded).encode())
    return len(trials)


def _pictures(source: FolderSource | ModelSource, split: Split, positions: list[int]) -> list[Image.Image]:
    if isinstance(source, ModelSource):
        return list(source.paint([split[at] for at in positions], positions, samples=1))
    return [open_rgb(source.samples[split.files[at]][0], split.levels) for at in positions]
