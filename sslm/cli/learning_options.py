"""The options that `sslm fit` and `sslm label` share: what the columns are, and what to learn from them."""

from collections.abc import Callable
from typing import Any

import click

from sslm.features import DEFAULT_ENCODER

_LEARNING = ("seed", "embed", "balanced", "class_shares")


def _shares(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    """Read `yes=0.14`, `yes=14%` and `a=0.2,b=0.3`. A label may hold commas too."""
    shares = {}
    for text in given:
        label, *pieces = text.split("=")
        if not pieces:
            raise click.BadParameter(f"write LABEL=SHARE, as in yes=0.14, not {text!r}.")
        for number, piece in enumerate(pieces, 1):
            share, _, next_label = piece.partition(",") if number < len(pieces) else (piece, "", "")
            shares[label.strip()] = _share(share.strip())
            label = next_label
    return shares


def _share(text: str) -> float:
    try:
        share = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        raise click.BadParameter(f"a share is a number, such as 0.14 or 14%, not {text!r}.") from None
    return share / 100 if text.endswith("%") else share


def _columns_option(name: str, text: str) -> Any:
    return click.option(name, metavar="COLUMN", multiple=True, help=f"{text} May be repeated.")


def learning_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options. `split_options` sorts their values."""
    options = (
        click.option("--unlabeled", metavar="TEXT", help="Marks an unlabelled row, beside empty, NA and ?."),
        click.option(
            "--no-header",
            "header",
            is_flag=True,
            callback=lambda ctx, param, given: not given,
            help="Name the columns 1, 2, and so on.",
        ),
        _columns_option("--ignore", "Leave it out."),
        _columns_option("--categorical", "Read it as categories."),
        _columns_option("--text", "Read it as text."),
        _columns_option("--keep", "Use it though it looks like an identifier."),
        click.option(
            "--embed",
            metavar="[MODEL]",
            is_flag=False,
            flag_value=DEFAULT_ENCODER,
            help=f"Read text with a pretrained encoder: a hub name or a folder.  [alone: {DEFAULT_ENCODER}]",
        ),
        click.option("--balanced", is_flag=True, help="Every class matters equally, however rare."),
        click.option(
            "--class-shares",
            metavar="LABEL=SHARE",
            multiple=True,
            callback=_shares,
            help="A class's true share, if the labels were not picked at random. May be repeated.",
        ),
        click.option(
            "--seed", type=click.IntRange(0, 2**32 - 1), metavar="N", default=0, help="[default: 0]"
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


def split_options(values: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords of `read_training`, and those of `pipeline.fitting.Learning`."""
    reading = {name: value for name, value in values.items() if name not in _LEARNING}
    return reading, {name: values[name] for name in _LEARNING}
