"""Results on standard output, as JSON Lines or readable lines; all else on standard error."""

import io
import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from canthus.gallery.addresses import masked, secret_part
from canthus.models.errors import CanthusError

if TYPE_CHECKING:
    from canthus.stream.events import Event
    from canthus.stream.journal.journal import Entry

# Control characters, line separators and the overrides of writing direction.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_BATCH = 500

as_json = json.JSONEncoder(ensure_ascii=False).encode


def printable(text: str) -> str:
    """One line that a terminal shows and does not obey."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())
        if record.exc_info:
            print(logging.Formatter().formatException(record.exc_info), file=sys.stderr)


def set_up() -> None:
    """Make pipes carry UTF-8 in any locale, and send the `canthus` loggers to standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    logger = logging.getLogger("canthus")
    logger.handlers = [_Notes()]
    logger.setLevel(logging.INFO)


def result(record: Mapping[str, object], line: str) -> None:
    """Print `record` for a program, or `line` for a person."""
    print(printable(line) if sys.stdout.isatty() else as_json(record), flush=True)


def lines(texts: Iterable[str]) -> None:
    """Print many lines in few writes, however standard output is buffered."""
    for batch in batched(texts, _BATCH, strict=False):
        print("\n".join(batch), flush=True)


def event(event: Event) -> None:
    text = printable(describe(event)) if sys.stdout.isatty() else event.model_dump_json()
    print(text, flush=True)


def entries(found: Iterable[Entry]) -> None:
    if sys.stdout.isatty():
        for one in found:
            entry(one)
    else:
        lines(one.json for one in found)


def entry(entry: Entry) -> None:
    """The same as `event`, for one that is already JSON."""
    if sys.stdout.isatty():
        from canthus.stream.events import Event

        event(Event.model_validate_json(entry.json))
    else:
        print(entry.json, flush=True)


def describe(event: Event) -> str:
    when = ""
    if event.time is not None:
        when = f"{event.time.astimezone():%Y-%m-%d %H:%M:%S}"
    elif event.media_time is not None:
        when = f"{event.media_time:8.2f} s"
    words = [event.type.replace("_", " ")]
    if event.person:
        words.append(event.person.name)
    if event.duration is not None:
        words.append(f"after {event.duration:.1f} s")
    elif event.person and event.confidence is not None:
        words.append(f"(confidence {event.confidence:.4f})")
    if event.reason:
        words.append(f"(undecided: {event.reason.replace('_', ' ')})")
    if event.detail:
        words.append(f"({event.detail})")
    return "  ".join(part for part in (when, event.camera, " ".join(words)) if part)


def note(text: str) -> None:
    print(printable(without_secrets(text)), file=sys.stderr, flush=True)


def without_secrets(text: str) -> str:
    """Less any address on the command line that could hold a password, wherever it was put."""
    for argument in sys.argv[1:]:
        if address := secret_part(argument):
            for form in (address, repr(address)[1:-1], str(Path(address))):
                text = text.replace(form, masked(address))
    return text


def error(problem: Exception | str) -> None:
    if isinstance(problem, OSError) and problem.filename:
        problem = f"{problem.filename}: {problem.strerror}"
    note(f"error: {problem}")


@contextmanager
def noting(kind: type[Exception]) -> Iterator[None]:
    """Ends the block with a note, where an exception of this kind is no failure."""
    try:
        yield
    except kind as reason:
        note(str(reason))


class Failures:
    """Reports each bad input, lets the rest go on, and exits with 1 at the end if any failed.

    with Failures() as failures:
        for path in paths:
            with failures.caught():
                ...
    """

    def __init__(self) -> None:
        self._told: set[str] = set()

    def add(self, problem: Exception | str) -> None:
        """A cause that every input shares, such as a full disk, is told once."""
        if str(problem) not in self._told:
            self._told.add(str(problem))
            error(problem)

    @contextmanager
    def caught(self) -> Iterator[None]:
        try:
            yield
        except CanthusError as problem:
            self.add(problem)

    def __enter__(self) -> Failures:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and self._told:
            raise typer.Exit(1)


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal. Yields a function that advances it by an amount."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(escape(printable(description)), total=total)
        yield lambda amount: bar.advance(task, amount)
