"""A copy of the log and the sample sheets for TensorBoard, written if TensorBoard is installed."""

import time
from importlib import import_module
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import Image


class Board:
    """One sitting's event file. SummaryWriter writes on a thread, where a full disk cannot be caught."""

    def __init__(self, folder: Path, step: int) -> None:
        self.path = folder / f"events.out.tfevents.{time.time():.6f}"
        self.is_installed = find_spec("tensorboard") is not None
        # The start of a session hides whatever a killed run wrote after `step`.
        self._opening: list[dict[str, Any]] = [
            {"file_version": "brain.Event:2"},
            {"step": step + 1, "session_log": {"status": "START"}},
        ]

    def records(self, entry: dict[str, float]) -> bytes:
        """What to append to `path` for an entry of the log."""
        scalars = [{"tag": name, "simple_value": value} for name, value in entry.items() if name != "step"]
        return self._records(int(entry["step"]), scalars)

    def sheet_records(self, step: int, sheet: Image.Image) -> bytes:
        """What to append to `path` for a sample sheet. It is a JPEG, as TensorBoard's checksum is slow."""
        sheet.save(jpeg := BytesIO(), "JPEG", quality=90, subsampling=0)
        image = {"width": sheet.width, "height": sheet.height, "encoded_image_string": jpeg.getvalue()}
        return self._records(step, [{"tag": "samples", "image": image}])

    def _records(self, step: int, values: list[dict[str, Any]]) -> bytes:
        event = import_module("tensorboard.compat.proto.event_pb2").Event
        writer = import_module("tensorboard.summary.writer.record_writer").RecordWriter(content := BytesIO())
        for fields in *self._opening, {"step": step, "summary": {"value": values}}:
            writer.write(event(wall_time=time.time(), **fields).SerializeToString())
        self._opening = []
        return content.getvalue()
