"""What a synthetic dataset's folder says about itself: how it was asked for, and which pictures are done."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, PositiveInt, ValidationError

from boxpaint.errors import BoxpaintError, explain
from boxpaint.formats.generated import mark_generated
from boxpaint.inference.picture_folder import MOST_PICTURES
from boxpaint.layout import Layout
from boxpaint.runtime.files import (
    locked,
    require_known_version,
    require_unused_folder,
    write_errors,
    write_whole,
)
from boxpaint.settings import Fraction, Settings
from boxpaint.size import Size
from boxpaint.synthesis.made import SourcePicture

RECORD_NAME, ORIGINS_NAME = "synthesis.json", "origins.jsonl"
# Version 1 left out other pictures: the tenth held out by position. Up to 2, there was only `generate`.
FORMAT_VERSION = 3
METHODS = "transplant", "inpaint", "generate"


class SynthesisSettings(Settings):
    """All that decides the dataset."""

    model: str  # digests of their content
    data: str
    count: Annotated[PositiveInt, Field(le=MOST_PICTURES)]
    format: str
    seed: int
    mirror: bool
    favour_rare: bool
    min_adherence: Fraction
    # The defaults are what versions 1 and 2 did.
    method: str = "generate"
    check: bool = False
    at_real_size: bool = False
    turn: bool | None = None  # None: as the objects suggest
    class_counts: dict[str, PositiveInt] = Field(default_factory=dict)
    with_real: bool = False
    precision: str = "float32"
    sampler: tuple[int, float] | None = None  # a diffusion model's steps and guidance


class _Versioned(BaseModel):
    format_version: int


class _Stored(_Versioned):
    recipe: SynthesisSettings
    finished: bool = False
    seen: list[str] = Field(
        default_factory=list
    )  # digests of real pictures that it or its model learned from


class Entry(BaseModel):
    file: str
    sample: int  # the sampler's number, which runs ahead of the picture's where some were dropped
    origins: list[SourcePicture]
    layout: Layout
    size: Size | None = None  # the model's, up to version 2
    real: int | None = None  # so many of the first objects were in the real picture
    failed: int | None = None  # painted objects that were taken out


class Journal:
    """An entry is added once its picture is whole, so the entries say where to resume."""

    def __init__(self, folder: Path, settings: SynthesisSettings, seen: Collection[str]) -> None:
        self._folder, self._settings, self._seen = folder, settings, sorted(seen)
        self._entries = folder / ORIGINS_NAME

    def is_finished(self) -> bool:
        """Refuses a folder that holds anything but this same dataset."""
        if (stored := _read(self._folder)) is None:
            require_unused_folder(self._folder)
            return False
        if changed := [
            f"another {name}" if name in ("model", "data") else f"{name.replace('_', '-')} {value}"
            for name, value in stored.recipe
            if value != getattr(self._settings, name)
        ]:
            raise BoxpaintError(
                f"{self._folder}: holds a dataset made with {', '.join(changed)}. "
                "Repeat that command to resume it, or choose another --out."
            )
        return stored.finished

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only process that writes here. The dataset is finished once the block ends well."""
        with locked(self._folder):
            self._store(finished=self.is_finished())
            mark_generated(self._folder)
            yield
            self._store(finished=True)

    def recover(self) -> tuple[int, int]:
        """How many pictures are done, and the next sample. A broken entry is cut off, with the rest."""
        done = sample = length = 0
        with self._entries.open("a+b") as file:
            file.seek(0)
            for line in file:
                try:
                    entry = Entry.model_validate_json(line)
                    if not line.endswith(b"\n") or not (self._folder / entry.file).stat().st_size:
                        break
                except (ValidationError, FileNotFoundError):
                    break
                done, sample, length = done + 1, entry.sample + 1, length + len(line)
            file.truncate(length)
        return done, sample

    def add(self, entry: Entry) -> None:
        with write_errors(self._entries), self._entries.open("ab") as file:
            file.write(f"{entry.model_dump_json(exclude_none=True)}\n".encode())

    def __iter__(self) -> Iterator[Entry]:
        with self._entries.open("rb") as file:
            yield from map(Entry.model_validate_json, file)

    def _store(self, finished: bool) -> None:
        stored = _Stored(
            format_version=format_version(self._folder),
            recipe=self._settings,
            finished=finished,
            seen=self._seen,
        )
        write_whole(self._folder / RECORD_NAME, f"{stored.model_dump_json(indent=2)}\n".encode())


def format_version(folder: Path) -> int:
    """A dataset keeps the version that it was begun in."""
    return stored.format_version if (stored := _read(folder)) else FORMAT_VERSION


def seen_by(folder: Path) -> list[str]:
    """Digests of the real pictures that a synthetic dataset is known to have been made from."""
    return stored.seen if (stored := _read(folder)) else []


def _read(folder: Path) -> _Stored | None:
    if not (file := folder / RECORD_NAME).is_file():
        return None
    try:
        content = file.read_bytes()
        require_known_version(file, _Versioned.model_validate_json(content).format_version, FORMAT_VERSION)
        return _Stored.model_validate_json(content)
    except ValidationError as error:
        raise BoxpaintError(
            f"{file}: is damaged ({explain(error)}). Synthesize into another folder."
        ) from error
