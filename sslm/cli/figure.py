"""`sslm figure`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sslm.cli.reporting import picture_formats
from sslm.datasets.builtin import BUILTIN
from sslm.solvers.interface import Kernel, Settings, Start

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAPER_COSTS = (0.1, 0.01, 0.5)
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
    "--start",
    type=click.Choice(["centered", "svm"]),
    default="centered",
    show_default=True,
    help="Where g starts; svm is the paper's text.",
)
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
    start: Start,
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
    from sslm.reports import style

    settings = Settings(kernel, start=start, seed=seed or 0)
    if number == "2":
        click.echo("Fitting 9,261 grid points to each perturbed labelling...", err=True)
        figure = figure_2(dataset or "wbc", method, settings)
    else:
        figure = figure_3(dataset or "example1", method, settings, seed, costs or PAPER_COSTS)
    for file in style.save(figure, out, f"figure{number}", formats):
        click.echo(file)


def figure_2(dataset: str, method: str, settings: Settings, per_decade: int = 4) -> Figure:
    from sslm.experiments import figure_fits
    from sslm.reports import figures

    drawn = figure_fits.draw_sample(dataset, settings.seed)
    sample = figures.describe_sample(dataset, drawn.split, settings.seed)
    subject = f"{method}, {settings.kernel} kernel, start: {settings.start}, on {sample}"
    values, estimates, best = figure_fits.estimated_errors(drawn, method, settings, per_decade)
    return figures.estimated_error_figure(subject, values, estimates, best)


def figure_3(
    dataset: str, method: str, settings: Settings, seed: int | None, costs: tuple[float, ...]
) -> Figure:
    from sslm.experiments import figure_fits
    from sslm.reports import figures

    figure_fits.require_known_boundary(dataset)
    kernel, start = settings.kernel.capitalize(), settings.start
    caption = f"{kernel} kernel; start: {start}; {figures.describe_costs(costs)}; svm has C = C1."
    if seed is None:
        seed = figure_fits.first_seed_with_boundaries(dataset, method, settings, costs)
        if seed is not None:
            caption += " This is the first seed at which all three fitted functions change sign."
    drawn = figure_fits.draw_sample(dataset, seed or 0)
    models = figure_fits.boundary_models(drawn, method, settings, costs)
    surfaces, errors = figure_fits.boundary_surfaces(dataset, drawn, models)
    subject = figures.describe_sample(dataset, drawn.split, seed or 0)
    return figures.boundary_figure(subject, caption, drawn.split, surfaces, errors)
