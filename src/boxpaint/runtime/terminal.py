"""Results on standard output, and messages and progress on standard error."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from html import escape
from importlib import import_module
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

# Markup and emoji codes are off: class and file names must stay text.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

_SECONDS_BETWEEN_LINES, _SECONDS_BETWEEN_FRAMES = 15, 0.5


def say(message: str) -> None:
    if console.is_jupyter and not console.quiet:  # rich would make each message an output of its own
        show(message)
    else:
        console.print(printable(message, console.encoding))


def show(result: object) -> None:
    """Print a command's result."""
    print(printable(str(result), sys.stdout.encoding or "utf-8"))


def printable(text: str, encoding: str = "utf-8") -> str:
    """Names may hold control characters, or ones that the output cannot encode. Both appear as escapes."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)
    return text.encode(encoding, "backslashreplace").decode(encoding)


Draw = Callable[[float, str], None]  # shows the share that is done, and a note


class Bar:
    """Progress and time left, drawn at most once in `interval` seconds. Quick work is never drawn."""

    def __init__(self, draw: Draw, interval: float, total: float, done: float) -> None:
        self._draw, self._interval, self._total = draw, interval, total
        self._done = self._done_at_start = done
        self._started = self._last_drawn = time.monotonic()

    def advance(self, amount: float = 1) -> None:
        self.update(self._done + amount)

    def update(self, done: float, note: str = "") -> None:
        self._done = done
        now = time.monotonic()
        if now - self._last_drawn < self._interval:
            return
        self._last_drawn = now
        if done > self._done_at_start:
            left = (self._total - done) * (now - self._started) / (done - self._done_at_start)
            note = f"{timedelta(seconds=round(max(left, 0)))} left  {note}"
        self._draw(done / (self._total or 1), printable(note))


@contextmanager
def progress(title: str, total: float, done: float = 0) -> Iterator[Bar]:
    """A live bar on a terminal or in a notebook, and an occasional line in a log file."""
    if console.is_jupyter:
        with _in_notebook(printable(title)) as draw:
            yield Bar(draw, _SECONDS_BETWEEN_FRAMES, total, done)
    elif console.is_terminal:
        with _on_terminal(printable(title)) as draw:
            yield Bar(draw, 0, total, done)
    else:
        yield Bar(
            lambda share, note: say(f"{title} {share:.0%}  {note}"), _SECONDS_BETWEEN_LINES, total, done
        )


@contextmanager
def _on_terminal(title: str) -> Iterator[Draw]:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=16),
        TaskProgressColumn(),
        TextColumn("{task.fields[status]}", markup=False),
    )
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        task = display.add_task(title, total=1, status="")
        yield lambda share, note: display.update(task, completed=share, status=note)


@contextmanager
def _in_notebook(title: str) -> Iterator[Draw]:
    """One output that is updated in place. rich's own bar shows nothing there without ipywidgets."""
    handle: Any = None

    def draw(share: float, note: str) -> None:
        nonlocal handle
        bar = f'<progress value="{share:.3f}"></progress>'
        output = {
            "text/plain": f"{title} {share:.0%}  {note}",
            "text/html": f"{escape(title)} {bar} {share:.0%} {escape(note)}",
        }
        if handle is None:
            handle = import_module("IPython.display").display(output, raw=True, display_id=True)
        else:
            handle.update(output, raw=True)

    try:
        yield draw
    finally:
        if handle is not None:
            handle.update({"text/plain": "", "text/html": ""}, raw=True)
