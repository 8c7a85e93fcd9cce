"""A copy of the log for TensorBoard, written if TensorBoard is installed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any


@contextmanager
def board(folder: Path, step: int) -> Iterator[Callable[[dict[str, float]], None]]:
    """Yield a function that takes a log's entries. Whatever a killed run wrote after `step` is hidden."""
    with ExitStack() as stack:

        @cache
        def writer() -> Any:  # made at the first entry, as the import would delay the first step
            from torch.utils.tensorboard import SummaryWriter

            return stack.enter_context(SummaryWriter(str(folder), purge_step=step + 1, flush_secs=10))

        def write(entry: dict[str, float]) -> None:
            for name in entry.keys() - {"step"}:
                writer().add_scalar(name, entry[name], entry["step"])

        yield write if find_spec("tensorboard") else lambda entry: None
