"""Signs of whether a table's classes follow its clusters. The gate reads them."""

import numpy as np

from sslm.auto import constants
from sslm.auto.relevance import squared_correlations
from sslm.solvers.interface import Floats, Integers

_TINY = 1e-9


def cluster_signs(
    points: Floats, column_variances: Floats, pseudo_labels: Floats, targets: Floats
) -> dict[str, float]:
    """The signs, by name.

    flags          the share of the variance in two-valued columns: records have some, and measurements none
    mixed_columns  how much the columns differ in their numbers of values, as codes and amounts do
    breadth        how many columns follow the pseudo-labels: a split along one column is seldom the classes'
    labels_kept    how well the pseudo-labels of the labelled rows, which come first, still fit their labels
    doubt          how much the labellings behind the pseudo-labels differ, from 0 to 1
    """
    flags = column_variances[_distinct_values(points) == 2].sum() / (column_variances.sum() + _TINY)
    n_values = _distinct_values(points[: constants.SIGN_ROWS])
    explained = squared_correlations(points, pseudo_labels) * column_variances + _TINY
    shares = pseudo_labels.mean(axis=0)
    return {
        "flags": min(flags, constants.TELLING_FLAG_SHARE),
        "mixed_columns": np.log(n_values[n_values > 1]).std() if n_values.max() > 1 else 0,
        "breadth": np.log(explained.sum() ** 2 / (explained @ explained)),
        "labels_kept": np.log(0.02 + np.vecdot(pseudo_labels[: len(targets)], targets)).mean(),
        "doubt": (1 - np.vecdot(pseudo_labels, pseudo_labels).mean()) / (1.001 - shares @ shares),
    }


def _distinct_values(points: Floats) -> Integers:
    return 1 + np.count_nonzero(np.diff(np.sort(points, axis=0), axis=0), axis=0)
