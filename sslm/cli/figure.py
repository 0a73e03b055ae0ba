"""`sslm figure`."""

import math
from pathlib import Path

import click

from sslm.cli.reporting import picture_formats
from sslm.datasets.builtin import BUILTIN
from sslm.solvers.interface import Kernel

# The figures standardise their rows, which the convergence experiments' data never are.
_DATASETS = [name for name, entry in BUILTIN.items() if not entry.distribution]


@click.command("figure")
@click.argument("number", type=click.Choice(["2", "3"]))
@click.option(
    "--dataset", type=click.Choice(_DATASETS), metavar="NAME", help="[default: wbc for 2, example1 for 3]"
)
@click.option("--method", type=click.Choice(["spsi", "ssvm"]), default="spsi", show_default=True)
@click.option("--kernel", type=click.Choice(["linear", "gaussian"]), default="linear", show_default=True)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    help="Picks the sample.  [default: 0; for 3, the first at which every function has a boundary]",
)
@click.option(
    "--costs",
    type=click.FloatRange(1e-6, 1e6),
    nargs=3,
    metavar="C1 C2 C3",
    help="For Figure 3.  [default: 0.1 0.01 0.5]",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="results/figures",
    show_default=True,
    metavar="DIR",
    help="Where to write figure2.* or figure3.*.",
)
@picture_formats
def command(
    number: str,
    dataset: str | None,
    method: str,
    kernel: Kernel,
    seed: int | None,
    costs: tuple[float, ...] | None,
    out: Path,
    formats: tuple[str, ...],
) -> None:
    """Draw a figure of Wang and Shen (2007), and print the files' names.

    Figure 2 shows the estimated generalisation error over each pair of C1, C2 and C3. Figure 3 shows the
    boundaries of f, g and the SVM on two-dimensional data, with the true one.
    """
    if costs and (number == "2" or any(map(math.isnan, costs))):
        raise click.UsageError(
            "--costs takes three numbers, for Figure 3 only: Figure 2 covers a whole grid."
        )
    from sslm.reports import figures, style

    if number == "2":
        click.echo("Fitting 9,261 grid points to each perturbed labelling...", err=True)
        figure = figures.estimated_error_figure(dataset or "wbc", method, kernel, seed or 0)
    else:
        figure = figures.boundary_figure(
            dataset or "example1", method, kernel, seed, costs or figures.BOUNDARY_COSTS
        )
    for file in style.save(figure, out, f"figure{number}", formats):
        click.echo(file)
