"""What `sslm fit` and `sslm predict` share."""

import contextlib
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import click

from sslm.progress import log_progress

_POLL_SECONDS = 0.5


def _one_character(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    value = "\t" if value in ("tab", r"\t") else value
    if value is not None and (len(value) != 1 or not value.isascii() or value in '"\r\n'):
        raise click.BadParameter("give one character, such as ';', or the word tab.")
    return value


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """The fields of the reader's `Options`."""
    for option in (
        click.option("--encoding", metavar="NAME", help="Such as cp1252.  [default: detected]"),
        click.option("--separator", metavar="CHARACTER", callback=_one_character, help="[default: detected]"),
        click.option("--dates", type=click.Choice(["dmy", "mdy"]), help="How to read 01/02/2024."),
        click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, to read 1,234."),
        click.option(
            "--missing", metavar="TEXT", multiple=True, help="Also means no value. May be repeated."
        ),
        click.option(
            "--sheet", metavar="NAME", help="A workbook's sheet.  [default: the one with the columns]"
        ),
    ):
        command = option(command)
    return command


def printable(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


@contextlib.contextmanager
def status() -> Iterator[Callable[[str], None]]:
    """Show what is being done on standard error: a spinner on a terminal, an occasional line in a log."""
    if not sys.stderr.isatty():
        with _logging() as report:
            yield report
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as spinner:
        task = spinner.add_task("", total=None)
        # Ctrl-C may end the process on the spot, which would leave the cursor hidden.
        spinner.console.show_cursor()
        yield lambda message: spinner.update(task, description=printable(message))


@contextlib.contextmanager
def _logging() -> Iterator[Callable[[str], None]]:
    """Log the latest message from a thread, since compiling and other long steps say nothing themselves."""
    latest = deque([""], maxlen=1)
    done = threading.Event()
    log = log_progress()

    def repeat() -> None:
        while not done.wait(_POLL_SECONDS):
            log(printable(latest[0]))

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield latest.append
    finally:
        done.set()
        thread.join()


@contextlib.contextmanager
def handling(number: signal.Signals, handler: Any) -> Iterator[None]:
    """Handle a signal differently for a while, unless it is being ignored."""
    previous = signal.getsignal(number)
    if previous in (None, signal.SIG_IGN) or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


def stopping_at_once() -> contextlib.AbstractContextManager[None]:
    """For work that writes nothing. Python would wait for a compiled call to end before it saw Ctrl-C."""
    return handling(signal.SIGINT, signal.SIG_DFL)


def cleaning_up() -> contextlib.AbstractContextManager[None]:
    """For work that writes: a plain `kill` removes half-written files too, as Ctrl-C does."""
    return handling(signal.SIGTERM, signal.default_int_handler)
