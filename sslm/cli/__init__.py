"""The `sslm` command. Each subcommand's module is imported only when that subcommand is used."""

import atexit
import gc
import importlib
import io
import os
import sys
from typing import Any

import click
from click.shell_completion import CompletionItem

from sslm import __version__
from sslm.errors import InputError

# Command NAME is the click command `command` in sslm/cli/NAME.py. Its summary stands here, so that
# `sslm --help` imports none of them.
COMMANDS = {
    "run": "Run the experiment that a config describes.",
    "table": "Print a run's results as a table.",
    "compare": "Check a run against a reference run.",
    "plot": "Plot a run's errors and learning curves.",
    "figure": "Draw Figure 2 or 3 of Wang and Shen (2007).",
    "label": "List the rows most worth labelling, and say how good the result is.",
    "fit": "Learn from your own file, in which only some rows have a label.",
    "predict": "Label a file's rows with a fitted model.",
    "sample": "Write sample files to try label, fit and predict on.",
    "list": "Show the data sets, methods and shipped configs.",
}
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class BadInput(click.ClickException):
    exit_code = 2


class LazyGroup(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Redirected on Windows, it is cp1252, which lacks most letters. Standard error does this already.
            sys.stdout.reconfigure(errors="backslashreplace")
        # Collecting garbage at Python's usual rate adds a fifth to the time of the libraries' imports.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*COMMANDS]  # here, `list` may be the submodule

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f"sslm.cli.{cmd_name}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([*COMMANDS.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [name for name in COMMANDS if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [CompletionItem(name, help=COMMANDS[name]) for name in names] + options

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError:
            raise
        except Exception as error:
            if os.environ.get("SSLM_TRACEBACK"):
                raise
            if isinstance(error, InputError):
                raise BadInput(str(error)) from error
            raise click.ClickException(f"{type(error).__name__}: {error}") from error


@click.group(cls=LazyGroup, name="sslm", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="sslm")
def main() -> None:
    """Large-margin semi-supervised learning: run experiments, and classify your own data."""
    # The last collection of scikit-learn's and pandas' objects would add a third of a second to a command.
    atexit.register(gc.freeze)
