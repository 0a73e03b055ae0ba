"""Time sslm beside its peers, on one core: python benchmarks/peers.py [ROW]...

Each line gives the mean CPU time of both sides over the same splits, their ratio beside its target, both
test errors (ours first) with the mean difference and its standard error, and the objectives if they compare.
"""

import importlib
import os
from pathlib import Path
from typing import Any

import click

# Each is `module.function`, which takes `measure.Options` and yields `measure.Comparison`s.
ROWS = {
    "cvxopt": "peer_cvxopt.against_cvxopt",
    "libsvm": "peer_libsvm.against_libsvm",
    "svmlin": "peer_tsvm.against_svmlin",
    "qn-s3vm": "peer_tsvm.against_qn_s3vm",
    "graph": "peer_graph.against_graph_peers",
}
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--splits", type=click.IntRange(1), help="Splits for each line, in place of the line's own.")
@click.option("--max-rows", type=int, help="Leave out the lines with more training rows.")
@click.option("--svmlin", type=_FILE, help="SVMlin as a shared library that exports ssl_train.")
@click.option("--qn-python", type=_FILE, help="The Python of an environment with `semisupervised`.")
@click.option("--graphlearning-python", type=_FILE, help="The Python of an environment with graphlearning.")
def main(rows: tuple[str, ...], **given: Any) -> None:
    # Before numpy loads, and for the peers' processes too.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    options = importlib.import_module("measure").Options(**given)
    for row in rows or ROWS:
        module, function = ROWS[row].split(".")
        for comparison in getattr(importlib.import_module(module), function)(options):
            click.echo(comparison)


if __name__ == "__main__":
    main()
