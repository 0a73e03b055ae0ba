"""lapsvm's default grid, against the same kernel fed to scikit-learn's SVC, point by point.

    python benchmarks/lapsvm.py

SVC's side forms the deformed kernel from its textbook formula: once for each grid point, as a grid search
would, and once for each smoothness, as a careful script would. Both sides score the test rows.
"""

import numpy as np
from measure import timed
from sklearn.datasets import load_digits, make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from sslm.registry import METHODS
from sslm.solvers.interface import Settings
from sslm.solvers.margin.lapsvm import default_width, neighbour_graph
from sslm.tuning.classes import Sample, fit_grid

GRID = METHODS["lapsvm"].grid
N_LABELED, N_TEST = 20, 500


def ours(rows, classes, test):
    return fit_grid(METHODS["lapsvm"], Sample(rows, classes), GRID, Settings("gaussian")).classifier.predict(
        test
    )


def with_svc(rows, classes, test, share_kernels):
    laplacian, spacing = neighbour_graph(rows)
    gamma = 1 / default_width(spacing, rows.shape[1])
    gram, across = rbf_kernel(rows, gamma=gamma), rbf_kernel(test, rows, gamma=gamma)
    kernels, predictions = {}, []
    for cost in GRID["C"]:
        for smoothness in GRID["smoothness"]:
            if not (share_kernels and smoothness in kernels):
                penalized = smoothness * (laplacian @ (laplacian @ gram))
                correction = np.linalg.solve(np.eye(len(rows)) + penalized, penalized[:, :N_LABELED])
                kernels[smoothness] = [
                    (1 + smoothness) * (block[:, :N_LABELED] - block @ correction)
                    for block in (gram[:N_LABELED], across)
                ]
            training, testing = kernels[smoothness]
            predictions.append(SVC(C=cost, kernel="precomputed").fit(training, classes).predict(testing))
    return np.array(predictions)


def problems():
    X, y = load_digits(return_X_y=True)
    for n_rows in 200, 1200:
        yield f"digits, {n_rows:,} rows", X, y // 5, n_rows
    for n_rows in 200, 2000:
        yield f"moons, {n_rows:,} rows", *make_moons(n_rows + N_TEST, noise=0.1, random_state=0), n_rows


def compare(name, X, y, n_rows):
    order = np.random.default_rng(0).permutation(len(y))[: n_rows + N_TEST]
    scaled = StandardScaler().fit(X[order[:n_rows]]).transform(X[order])
    work = scaled[:n_rows], y[order[:N_LABELED]], scaled[n_rows:]
    ours(*work)
    seconds, predicted = timed(lambda: ours(*work))
    each_point, theirs = timed(lambda: with_svc(*work, share_kernels=False))
    each_smoothness, _ = timed(lambda: with_svc(*work, share_kernels=True))
    truth = y[order[n_rows:]]
    print(
        f"{name:<20} {seconds:7.3f} s; {each_point / seconds:5.1f}x a kernel for each point, "
        f"{each_smoothness / seconds:4.1f}x one for each smoothness; "
        f"mean error {np.mean(predicted != truth):.4f} v {np.mean(theirs != truth):.4f}"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        for problem in problems():
            compare(*problem)
