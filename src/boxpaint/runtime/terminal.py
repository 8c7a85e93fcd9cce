"""Results on standard output, and messages and progress on standard error."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

# Markup and emoji codes are off: class and file names must stay text.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

_SECONDS_BETWEEN_LINES = 15


def say(message: str) -> None:
    console.print(printable(message, console.encoding))


def show(result: object) -> None:
    """Print a command's result."""
    print(printable(str(result), sys.stdout.encoding or "utf-8"))


def printable(text: str, encoding: str = "utf-8") -> str:
    """Names may hold control characters, or ones that the output cannot encode. Both appear as escapes."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)
    return text.encode(encoding, "backslashreplace").decode(encoding)


class Bar:
    """Progress and time left: a live bar on a terminal, an occasional line in a log file."""

    def __init__(self, display: Progress, title: str, total: float, done: float) -> None:
        self._display, self._title, self._total = display, title, total
        self._done = self._done_at_start = done
        self._started = self._last_line = time.monotonic()
        self._task = display.add_task(printable(title), total=total, status="")

    def advance(self, amount: float = 1) -> None:
        self.update(self._done + amount)

    def update(self, done: float, note: str = "") -> None:
        self._done = done
        now = time.monotonic()
        if done > self._done_at_start:
            left = (self._total - done) * (now - self._started) / (done - self._done_at_start)
            note = f"{timedelta(seconds=round(max(left, 0)))} left  {note}"
        self._display.update(self._task, completed=done, status=printable(note))
        if not console.is_terminal and now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            say(f"{self._title} {done / self._total:.0%}  {note}")


@contextmanager
def progress(title: str, total: float, done: float = 0) -> Iterator[Bar]:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=16),
        TaskProgressColumn(),
        TextColumn("{task.fields[status]}", markup=False),
    )
    live = console.is_terminal or console.is_jupyter
    with Progress(
        *columns, console=console, transient=True, disable=not live, redirect_stdout=False
    ) as display:
        yield Bar(display, title, total, done)
