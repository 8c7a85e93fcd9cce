"""From the participants' answer files and the study's key to a mean and a spread."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from boxpaint.errors import BoxpaintError
from boxpaint.formats.parsing import read_json

KEY_NAME = "key.json"
QUESTIONS = {
    "fidelity": "Which picture looks more real?",
    "alignment": "Which picture follows the layout in the middle better?",
}

Side = Literal["left", "right"]


class Key(msgspec.Struct):
    """What the page leaves out."""

    study: str
    question: str
    first: str
    second: str
    pictures: list[str]
    first_is: Annotated[list[Side], msgspec.Meta(min_length=1)]


class _Answers(msgspec.Struct):
    study: str
    participant: str
    choices: list[Side]


class Tally(msgspec.Struct):
    question: str
    first: str
    second: str
    pairs: int
    shares: dict[str, float]  # by answer file: the share of pairs in which `first` was chosen
    mean: float
    spread: float | None  # the sample standard deviation over participants, given two or more


def tally(study: Path, answer_files: Sequence[Path]) -> Tally:
    study = study.expanduser()
    key = read_json(study / KEY_NAME if study.is_dir() else study, Key, "a study's key")
    shares: dict[str, float] = {}
    seen: dict[str, Path] = {}
    for file in answer_files:
        answers = read_json(file.expanduser(), _Answers, "a file of answers")
        if answers.study != key.study:
            raise BoxpaintError(f"{file}: answers another study than {study}. Leave it out.")
        if len(answers.choices) != len(key.first_is):
            raise BoxpaintError(
                f"{file}: has {len(answers.choices)} answers to {len(key.first_is)} pairs. Leave it out."
            )
        if answers.participant in seen:
            raise BoxpaintError(
                f"{seen[answers.participant]} and {file} are one person's answers. Leave one out."
            )
        seen[answers.participant] = file
        shares[str(file)] = statistics.fmean(map(str.__eq__, answers.choices, key.first_is))
    spread = statistics.stdev(shares.values()) if len(shares) > 1 else None
    return Tally(
        key.question,
        key.first,
        key.second,
        len(key.first_is),
        shares,
        statistics.fmean(shares.values()),
        spread,
    )
