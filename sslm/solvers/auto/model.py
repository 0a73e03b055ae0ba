"""What `auto` keeps of a fit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sslm.solvers.interface import Floats, Matrix


@dataclass(frozen=True)
class AutoModel:
    weights: Floats
    intercepts: Floats

    def probabilities(self, rows: Matrix) -> Floats:
        """Each row's probability of each class."""
        scores = rows @ self.weights + self.intercepts
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
