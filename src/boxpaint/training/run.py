"""A run's folder: its record, its state to resume from, its log, its model and its samples."""

import io
import json
import pickle
import shutil
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL import Image
from pydantic import ValidationError

from boxpaint import markup
from boxpaint.drawing import save_sheet
from boxpaint.errors import BoxpaintError, explain
from boxpaint.inference.file import MODEL_NAME, read_model
from boxpaint.runtime.files import (
    StrPath,
    require_known_version,
    require_unused_folder,
    write_errors,
    write_whole,
)
from boxpaint.settings import Settings
from boxpaint.training.clock import Clock
from boxpaint.training.config import Config
from boxpaint.training.tensorboard import Board

FORMAT_VERSION = 3


class Provenance(Settings):
    """What a run was started on. Data and model are digests of content, so they may move."""

    preset: str
    data: str
    from_model: str | None


class RunRecord(Settings):
    format_version: int = FORMAT_VERSION
    origin: Provenance
    asked: dict[str, Any]  # the settings that the command named
    config: Config
    held_out: list[str] | None = None  # digests of the pictures kept for validation; None in version 1
    earlier_budgets: tuple[str, ...] = ()  # of a run that was made longer, such as "5 minutes"


class State(NamedTuple):
    clock: Clock
    objective: dict[str, Any]


class Run:
    """A training run on the disk. `boxpaint.load(run)` opens its model."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder).expanduser()
        self.model_path = self.folder / MODEL_NAME
        self.best_path = self.folder / "best.safetensors"  # by validation, if there was any
        self.board_folder = self.folder / "tensorboard"
        self.record_path = self.folder / "config.json"
        self._state_path = self.folder / "state.pt"
        self._log_path = self.folder / "log.jsonl"

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    def _repr_html_(self) -> str:
        last, sheets = self.log()[-1:], sorted(self.sheet_path(0).parent.glob("step-*.png"))
        done = [f"step {each['step']:,}, {each['seconds'] / 60:.1f} minutes" for each in last]
        parts = [markup.text("p", ": ".join([str(self.folder), *done]))]
        for path in sheets[-1:]:
            with Image.open(path) as sheet:
                parts.append(markup.picture(sheet))
        return "".join(parts)

    def sheet_path(self, step: int) -> Path:
        return self.folder / "samples" / f"step-{step:08}.png"

    def is_published(self, step: int) -> bool:
        """Whether the model is whole, and the sheet of this step is there."""
        try:
            read_model(self.model_path)
        except (BoxpaintError, OSError):
            return False
        return self.sheet_path(step).exists()

    def log(self) -> list[dict[str, float]]:
        """The entries of `log.jsonl`, without a last line that was cut short."""
        lines = self._log_path.read_bytes().split(b"\n")[:-1] if self._log_path.exists() else []
        try:
            return [json.loads(line) for line in lines if line.strip()]
        except ValueError as error:
            raise BoxpaintError(
                f"{self._log_path}: has a line that is not JSON. Remove that line."
            ) from error

    def append_log(self, entry: dict[str, float], board: Board) -> None:
        _append(self._log_path, _line(entry))
        if board.is_installed:
            _append(board.path, board.records(entry))

    def write_sheet(self, step: int, sheet: Image.Image, board: Board) -> None:
        save_sheet(sheet, self.sheet_path(step))
        if board.is_installed:
            _append(board.path, board.sheet_records(step, sheet))

    def read_record(self) -> RunRecord | None:
        """The record of the run that is here, or None if the folder is free for a new one."""
        if not self.record_path.is_file():
            require_unused_folder(self.folder)
            return None
        try:
            document = json.loads(self.record_path.read_bytes())
            require_known_version(self.record_path, document["format_version"], FORMAT_VERSION)
            return RunRecord.model_validate(document)
        except ValidationError as error:
            raise BoxpaintError(
                f"{self.record_path}: has settings that cannot be read ({explain(error)}). If the run uses "
                "parts from outside Boxpaint, first import the code that registers them. "
                "Otherwise choose another --out."
            ) from error
        except (ValueError, KeyError, TypeError) as error:
            raise BoxpaintError(
                f"{self.record_path}: is not the record of a Boxpaint run. Choose another --out."
            ) from error

    def read_state(self) -> State | None:
        if not self._state_path.exists():
            if self.model_path.exists():
                raise BoxpaintError(
                    f"{self._state_path}: is missing, so the run cannot resume, and starting again would "
                    f"replace its model. To train it further, use --from {self.folder} with another --out."
                )
            return None
        try:
            with zipfile.ZipFile(self._state_path) as archive:  # torch.load ignores its own checksums
                if archive.testzip() is not None:
                    raise zipfile.BadZipFile
            stored = torch.load(self._state_path, map_location="cpu", weights_only=True)
            return State(Clock(**stored["clock"]), stored["objective"])
        except (
            zipfile.BadZipFile,
            ValueError,
            RuntimeError,
            OSError,
            EOFError,
            pickle.UnpicklingError,
            KeyError,
            TypeError,
        ) as error:
            raise BoxpaintError(
                f"{self._state_path}: is damaged, so the run cannot resume. "
                f"To train its model further, use --from {self.folder} with another --out."
            ) from error

    def write_state(self, state: State) -> None:
        content = io.BytesIO()  # torch's own file writer hides why a write failed
        torch.save({"clock": asdict(state.clock), "objective": state.objective}, content)
        write_whole(self._state_path, content.getvalue())

    def discard(self) -> None:
        """Free the folder of a run that failed before it had a model."""
        shutil.rmtree(self.board_folder, ignore_errors=True)
        for path in self._state_path, self._log_path, self.record_path:
            path.unlink(missing_ok=True)

    def begin(self, record: RunRecord, step: int) -> None:
        """Get ready to train on from `step`, clearing what a killed process wrote after its last save."""
        if not self.record_path.exists():
            self._write_record(record)
        write_whole(self._log_path, b"".join(_line(entry) for entry in self.log() if entry["step"] <= step))

    def extend(self, record: RunRecord, clock: Clock) -> None:
        """Take on a larger budget. A longer run can end up worse, so a finished model is kept."""
        if clock.progress >= 1 and self.is_published(clock.step):
            write_whole(self.folder / f"step-{clock.step:08}.safetensors", self.model_path.read_bytes())
        self._write_record(record)

    def _write_record(self, record: RunRecord) -> None:
        write_whole(self.record_path, record.model_dump_json(indent=2).encode() + b"\n")


def _append(path: Path, content: bytes) -> None:
    with write_errors(path):
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            file.write(content)


def _line(entry: dict[str, float]) -> bytes:
    return json.dumps(entry).encode() + b"\n"
