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
from boxpaint.data.named_layouts import choose_split
from boxpaint.data.split import Split
from boxpaint.drawing import data_url, draw_layout
from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.evaluation.preference.tally import KEY_NAME, Key, Side
from boxpaint.evaluation.sources import Folder, Painter, is_picture_folder
from boxpaint.inference.model import load
from boxpaint.runtime.devices import DeviceLike
from boxpaint.runtime.files import require_unused_folder, write_whole
from boxpaint.runtime.seeds import derive_seed

PAGE_NAME = "study.html"
QUESTIONS = {
    "fidelity": "Which picture looks more real?",
    "alignment": "Which picture follows the layout in the middle better?",
}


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
    whole = dataset.splits[choose_split(dataset, split)]
    sources = [
        Folder(path, whole) if is_picture_folder(path) else Painter(load(path, device), seed)
        for path in (first, second)
    ]
    folders = [source for source in sources if isinstance(source, Folder)]
    in_both = [at for at, file in enumerate(whole.files) if all(file in folder.samples for folder in folders)]
    if not in_both:
        raise BoxpaintError(
            f"{' and '.join(str(folder.path) for folder in folders)}: no layout has a picture on both sides. "
            f"Name pictures like {whole.paths[0].stem}.png, or choose another --split."
        )
    random = np.random.default_rng(derive_seed(seed, "study"))
    positions = random.permutation(in_both)[:pairs].tolist()
    ones, others = (_pictures(source, whole, positions) for source in sources)
    # Each side is on the left in half of the pairs.
    first_is: list[Side] = ["left" if lot % 2 else "right" for lot in random.permutation(len(positions))]

    trials = []
    for position, side, one, other in zip(positions, first_is, ones, others, strict=True):
        size = min(one.size, other.size)  # a difference in size would give the side away
        shown = [data_url(each.resize(size, Image.Resampling.BILINEAR)) for each in (one, other)]
        trial = dict(zip(("left", "right"), shown if side == "left" else shown[::-1], strict=True))
        if question == "alignment":
            trial["layout"] = data_url(draw_layout(whole[position].layout, dataset.classes, size))
        trials.append(trial)
    content = {"question": QUESTIONS[question], "trials": trials}  # no text of the user's: only pixels
    study = hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]
    key = Key(study, question, str(first), str(second), [whole.paths[at].name for at in positions], first_is)
    page = files(__package__).joinpath("page.html").read_text("utf-8")
    write_whole(out / KEY_NAME, msgspec.json.format(msgspec.json.encode(key)))
    write_whole(out / PAGE_NAME, page.replace("STUDY_JSON", json.dumps(content | {"id": study})).encode())
    return len(trials)


def _pictures(source: Folder | Painter, split: Split, positions: list[int]) -> list[Image.Image]:
    if isinstance(source, Painter):
        return list(source.paint([split[at].layout for at in positions], positions, samples=1))
    return [open_rgb(source.samples[split.files[at]][0]) for at in positions]
