"""What the commands show: progress and messages on standard error, results on standard output."""

import json
import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from jaxsep.progress import Progress


class StandardError(logging.Handler):
    """Looks `sys.stderr` up for each message, so that it appears above a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        print(prefix + " ".join(record.getMessage().splitlines()), file=sys.stderr)


def explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename2 or error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Bars on a terminal. In a log file, a line every so often."""
    if not sys.stderr.isatty():
        yield _Lines()
        return
    from rich import progress as rich
    from rich.console import Console

    text = [rich.TextColumn(f"{{task.{field}}}", markup=False) for field in ("description", "fields[note]")]
    columns = text[0], rich.BarColumn(), rich.TaskProgressColumn(), rich.TimeRemainingColumn(), text[1]
    with rich.Progress(*columns, console=Console(stderr=True), redirect_stdout=sys.stdout.isatty()) as bars:
        tasks: dict[str, rich.TaskID] = {}

        def show(task: str, done: float, total: float, note: str = "") -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(task, completed=int(done), note=note)
            bars.update(tasks[task], completed=done, total=total, note=note)
            if done >= total:
                bars.remove_task(tasks.pop(task))

        yield show


class _Lines:
    def __init__(self) -> None:
        self._shown = time.monotonic()

    def __call__(self, task: str, done: float, total: float, note: str = "") -> None:
        if time.monotonic() - self._shown > 15:
            self._shown = time.monotonic()
            print(f"{task}: {done:.0f}/{total:.0f} {note}", file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """The first column is aligned left and the others right. Fractions get two decimals."""

    def cell(value: Any) -> str:
        return "-" if value is None or value != value else f"{value:.2f}" if isinstance(value, float) else str(value)

    lines = [list(header), *([cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        print(
            first.ljust(widths[0]),
            *(text.rjust(width) for text, width in zip(rest, widths[1:], strict=True)),
            sep="  ",
        )


def print_json(value: Any) -> None:
    """Strict JSON, in which what is not a number is null."""
    print(json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None), indent=2))
