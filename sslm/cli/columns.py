"""Plain aligned listings."""

from collections.abc import Sequence

import click


def echo_columns(rows: Sequence[Sequence[str | int]], indent: str = "") -> None:
    """Print rows with text to the left and whole numbers to the right; the last row says which is which."""
    texts = [[f"{value:,}" if isinstance(value, int) else value for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        cells = zip(row, widths, rows[-1], strict=True)
        line = "  ".join(text.rjust(w) if isinstance(last, int) else text.ljust(w) for text, w, last in cells)
        click.echo(indent + line.rstrip())
