"""What a synthetic dataset's folder says about itself: how it was asked for, and which pictures are done."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, PositiveInt, ValidationError

from boxpaint.errors import BoxpaintError, explain
from boxpaint.layout import Layout
from boxpaint.runtime.files import locked, require_known_version, require_unused_folder, write_whole
from boxpaint.settings import Fraction, Settings
from boxpaint.synthesis.sampler import SourcePicture

RECIPE_NAME, ORIGINS_NAME = "synthesis.json", "origins.jsonl"
FORMAT_VERSION = 1


class Recipe(Settings):
    """All that decides the dataset."""

    model: str  # digests of their content
    data: str
    count: PositiveInt
    format: str
    seed: int
    mirror: bool
    favour_rare: bool
    min_adherence: Fraction


class _Stored(BaseModel):
    format_version: int = FORMAT_VERSION
    recipe: Recipe
    finished: bool = False


class Entry(BaseModel):
    file: str
    sample: int  # the sampler's number, which runs ahead of the picture's where some were dropped
    origins: list[SourcePicture]
    layout: Layout


class Journal:
    """An entry is added once its picture is whole, so the entries say where to resume."""

    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self._folder, self._recipe = folder, recipe
        self._entries = folder / ORIGINS_NAME

    def is_finished(self) -> bool:
        """Refuses a folder that holds anything but this same dataset."""
        file = self._folder / RECIPE_NAME
        if not file.is_file():
            require_unused_folder(self._folder)
            return False
        try:
            stored = _Stored.model_validate_json(file.read_bytes())
        except ValidationError as error:
            raise BoxpaintError(
                f"{file}: cannot be resumed ({explain(error)}). Choose another --out."
            ) from error
        require_known_version(file, stored.format_version, FORMAT_VERSION)
        if changed := [
            f"another {name}" if name in ("model", "data") else f"{name.replace('_', '-')} {value}"
            for name, value in stored.recipe
            if value != getattr(self._recipe, name)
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
        with self._entries.open("ab") as file:
            file.write(f"{entry.model_dump_json(exclude_none=True)}\n".encode())

    def __iter__(self) -> Iterator[Entry]:
        with self._entries.open("rb") as file:
            yield from map(Entry.model_validate_json, file)

    def _store(self, finished: bool) -> None:
        stored = _Stored(recipe=self._recipe, finished=finished)
        write_whole(self._folder / RECIPE_NAME, f"{stored.model_dump_json(indent=2)}\n".encode())
