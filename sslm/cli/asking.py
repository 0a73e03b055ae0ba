"""`sslm label --ask`: shows the labels file's empty rows one by one, and saves each answer."""

import shutil
import textwrap
from collections.abc import Sequence
from pathlib import Path

import click

from sslm.cli.user_files import printable
from sslm.files import cells
from sslm.pipeline.labels_file import BATCH, CHOICE, KEY, SKIPPED, LabelsFile

_HELP = "Type a label, new or known. Enter skips, u undoes, q quits; =u is the label u."
_COMMANDS = {"": "skip", "s": "skip", "u": "undo", "q": "quit"} | {
    word: word for word in ("skip", "undo", "quit")
}
_MOST_COLUMNS = 30
_MOST_CHARACTERS = 2000


def ask_for_labels(path: Path, target: str, class_names: Sequence[str], count: int) -> None:
    """The model's guess is not shown, since people tend to agree with it."""
    labels = LabelsFile.read(path, target)
    hidden = labels.source.positions([target, BATCH, CHOICE, KEY])
    shown = {name: labels.texts(name) for at, name in enumerate(labels.source.names) if at not in hidden}
    keys = labels.texts(KEY)
    rows = [row for row, text in enumerate(labels.texts(target)) if not text and keys[row]][:count]
    answers: list[str] = []
    click.echo(f"Each answer is saved in {printable(str(path))} at once.\n{_HELP}")
    while len(answers) < len(rows):
        row = rows[len(answers)]
        click.echo(f"\nRow {len(answers) + 1} of {len(rows)}")
        _show({name: texts[row] for name, texts in shown.items()})
        known = list(dict.fromkeys([*class_names, *(answer for answer in answers if answer != SKIPPED)]))
        command, label = _prompt(target, known)
        if command == "quit":
            break
        # The file is read for each answer, in case a spreadsheet has saved it meanwhile.
        if command != "undo":
            LabelsFile.read(path, target).answer(keys[row], label, before="")
            answers.append(label)
        elif answers:
            undone = answers.pop()
            LabelsFile.read(path, target).answer(keys[rows[len(answers)]], "", before=undone)
        else:
            click.echo("There is nothing to undo.")
    click.echo()


def _show(row: dict[str, str]) -> None:
    names = [printable(name[:30]) for name in row][:_MOST_COLUMNS]
    indent, width = max(map(len, names), default=0) + 4, shutil.get_terminal_size().columns - 1
    for name, text in zip(names, row.values(), strict=False):
        text = " ".join(text.split())
        text = printable(text[:_MOST_CHARACTERS]) + " ..." * (len(text) > _MOST_CHARACTERS)
        lines = textwrap.wrap(text, max(width - indent, 20))
        click.echo(f"  {name}".ljust(indent) + f"\n{' ' * indent}".join(lines))
    if len(row) > len(names):
        click.echo(f"  and {len(row) - len(names):,} more columns")


def _prompt(target: str, known: list[str]) -> tuple[str, str]:
    """What to do, and the label to save."""
    # Classes are numbered for quick typing, unless numbers are what they are called.
    by_number = not any(cells.key(name).lstrip("-").isdecimal() for name in known)
    numbered = {str(number): name for number, name in enumerate(known, 1)} if by_number else {}
    choices = [f"{number}={name}" for number, name in numbered.items()] or known
    if choices:
        click.echo(textwrap.fill(printable("  ".join(choices)), shutil.get_terminal_size().columns - 1))
    spellings = {cells.key(name): name for name in known}
    while True:
        try:
            typed = click.prompt(printable(target), default="", show_default=False).strip()
        except click.Abort:
            return "quit", ""
        if known_name := spellings.get(cells.key(typed)) or numbered.get(typed):
            return "label", known_name
        if command := _COMMANDS.get(typed.casefold()):
            return command, SKIPPED
        if numbered and typed.isdecimal():
            click.echo(f"No class has the number {typed}. For a class of that name, type ={typed}.")
        elif typed == SKIPPED or not (label := typed.removeprefix("=").strip()):
            return "skip", SKIPPED
        else:
            click.echo(printable(f"{label!r} is a new class."))
            return "label", spellings.get(cells.key(label), label)
