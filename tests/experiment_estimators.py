"""Small estimators for the runner's tests, which configs name by import path."""

import os
import signal
import time
import warnings
from pathlib import Path

import numpy as np


class NearestMean:
    """Logs each fit's process. Once the log has `free` lines, fits wait while the file `gate` exists."""

    def __init__(self, shift=0.0, log=None, gate=None, free=0):
        self.shift, self.log, self.gate, self.free = shift, log, gate, free

    def fit(self, X, y):
        if self.log:
            with Path(self.log).open("a") as file:
                file.write(f"{os.getpid()}\n")
        if self.gate and len(Path(self.log).read_text().split()) > self.free:
            while Path(self.gate).exists():
                time.sleep(0.01)
        self.means = np.array([X[y == label].mean(axis=0) for label in range(y.max() + 1)])
        return self

    def predict(self, X):
        distances = ((X[:, None] - self.means) ** 2).sum(axis=2)
        distances[:, 0] += self.shift
        return distances.argmin(axis=1)


class WithDistance(NearestMean):
    def __init__(self, distance):
        super().__init__()


class Faulty(NearestMean):
    """Misbehaves if the first labelled row is of class 1, unless the file `mended` exists."""

    def __init__(self, how="raise", mended=""):
        super().__init__()
        self.how, self.mended = how, mended

    def fit(self, X, y):
        if y[0] == 1 and not Path(self.mended).is_file():
            if self.how == "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            if self.how == "warn":
                warnings.warn("a little uneasy", stacklevel=1)
            else:
                raise ArithmeticError("out of sorts")
        return super().fit(X, y)


class Scribbler(NearestMean):
    """Writes into its input, as estimators with copy=False do."""

    def fit(self, X, y):
        super().fit(X, y)
        X[:], y[:] = 0, 0
        return self


class Spy(NearestMean):
    """Saves what it was fitted to, and gives each class the same probability."""

    def __init__(self, file):
        super().__init__()
        self.file = file

    def fit(self, X, y):
        np.savez(self.file, X=X, y=y)
        return super().fit(X, y)

    def predict_proba(self, X):
        return np.full((len(X), len(self.means)), 1 / len(self.means))
