"""Nyström's map (Williams and Seeger 2001): columns whose inner products approximate a kernel.

It projects each row onto the span of a few rows, the landmarks. Importing this loads no numba.
"""

import numpy as np

from sslm.solvers.interface import Floats


def whitening(among_landmarks: Floats, least_eigenvalue: float = 1e-10) -> Floats:
    """The matrix W for which K(rows, landmarks) @ W are the mapped rows.

    Directions with less than `least_eigenvalue` of the greatest eigenvalue are rounding, and are left out.
    """
    eigenvalues, vectors = np.linalg.eigh(among_landmarks)
    kept = eigenvalues > least_eigenvalue * eigenvalues[-1]
    return vectors[:, kept] / np.sqrt(eigenvalues[kept])
