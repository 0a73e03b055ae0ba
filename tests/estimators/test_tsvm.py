import numpy as np
from solver_samples import blobs

from sslm import TSVM


def test_without_an_intercept_the_boundary_passes_through_the_origin():
    rows, labels = blobs(0)
    y = np.r_[labels > 0, np.full(32, -1)]
    assert TSVM(fit_intercept=False).fit(rows + 1, y).intercept_ == 0
    assert TSVM().fit(rows + 1, y).intercept_ < -0.1
