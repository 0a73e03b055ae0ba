"""The data sets that ship with sslm, by name. Nothing is downloaded."""

import gzip
import hashlib
import io
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslm.datasets import simulators


@dataclass(frozen=True)
class Dataset:
    """Raw rows and their classes, numbered from 0. Of two classes, class 1 is the positive one."""

    frame: pd.DataFrame
    """Text columns are categories in level order; a missing value is NaN."""
    classes: NDArray[np.int64]
    class_names: tuple[str, ...]
    checksum: str = ""
    declared_levels: bool = False
    """Whether the categories come from the data's description, rather than from the rows."""


@dataclass(frozen=True)
class Simulator:
    """Draws any number of rows."""

    draw: Callable[[int, np.random.Generator], simulators.Examples]
    class_names: tuple[str, ...] = ("-1", "+1")

    @property
    def checksum(self) -> str:
        """Of a fixed sample, rounded so that it is the same on every machine."""
        features, classes = self.draw(64, np.random.default_rng(0))
        return hashlib.sha256(features.round(6).tobytes() + classes.tobytes()).hexdigest()


@dataclass(frozen=True)
class Builtin:
    """A shipped table or a simulator, with its default split."""

    name: str
    summary: str
    credit: str
    labeled: int = 10
    unlabeled: int = 190
    file: str | None = None
    """The shipped file's stem, where it is not `name`."""
    groups: tuple[tuple[str, ...], ...] = ()
    """The file's classes that make up each class here; rows of any other class are left out."""
    simulator: Callable[..., simulators.Examples] | None = None
    distribution: str | None = None
    """In place of a simulator, as `module:Class`. It takes `parameters`, and has `draw` and `noise`."""
    cases: str | None = None
    """As `module:function`: makes the runner's cases, where they are not the usual splits."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """The distribution's keyword arguments, with their defaults."""
    bayes: Callable[[], float] | None = None
    """The simulator's least possible error."""
    best_rule: Callable[[NDArray[np.float64]], NDArray[np.float64]] | None = None
    """Scores rows so that the sign is the Bayes rule."""

    @property
    def simulated(self) -> bool:
        return self.simulator is not None or self.distribution is not None

    def default_distribution(self) -> Any:
        return pkgutil.resolve_name(str(self.distribution))(**self.parameters)

    @property
    def bayes_error(self) -> float | None:
        if self.distribution is not None:
            return self.default_distribution().noise
        return None if self.bayes is None else self.bayes()


_PAPER = "J. Wang and X. Shen, JMLR 8 (2007)"
_ZHANG = "T. Zhang, NIPS 2000"
_UCI = "UCI Machine Learning Repository"
_DIGITS = f"E. Alpaydin and C. Kaynak; {_UCI}"
_DNA = f"G. Towell, M. Noordewier and J. Shavlik, coded by the StatLog project; {_UCI}"
_SATELLITE = f"A. Srinivasan, University of Strathclyde; {_UCI}"
_VEHICLE = f"P. Mowforth and B. Shepherd, Turing Institute, Glasgow; {_UCI}"

BUILTIN = {
    entry.name: entry
    for entry in (
        Builtin(
            "example1",
            "Simulated: two overlapping Gaussians",
            _PAPER,
            simulator=simulators.example1,
            bayes=simulators.example1_bayes_error,
            best_rule=simulators.example1_log_odds,
        ),
        Builtin(
            "example2",
            "Simulated: four Gaussians on a circle",
            _PAPER,
            simulator=simulators.example2,
            bayes=simulators.example2_bayes_error,
            best_rule=simulators.example2_log_odds,
        ),
        Builtin(
            "wbc", "Wisconsin breast cancer (original)", f"W. H. Wolberg, University of Wisconsin; {_UCI}"
        ),
        Builtin("mushroom", "Edible or poisonous mushrooms", f"J. Schlimmer; {_UCI}"),
        Builtin(
            "spambase",
            "Spam among e-mails",
            f"M. Hopkins, E. Reeber, G. Forman and J. Suermondt, Hewlett-Packard Labs; {_UCI}",
            labeled=20,
            unlabeled=580,
        ),
        Builtin(
            "wdbc",
            "Wisconsin breast cancer (diagnostic)",
            f"W. H. Wolberg, W. N. Street and O. L. Mangasarian; {_UCI}",
        ),
        Builtin("digits_3v8", "Written digits: 3 against 8", _DIGITS, file="digits", groups=(("3",), ("8",))),
        Builtin(
            "digits_low_high",
            "Written digits: 0-4 against 5-9",
            _DIGITS,
            file="digits",
            groups=(tuple("01234"), tuple("56789")),
        ),
        Builtin("votes", "Party, from the 1984 US House votes", f"J. Schlimmer; {_UCI}"),
        Builtin("ionosphere", "Good or bad radar returns", f"V. Sigillito, Johns Hopkins University; {_UCI}"),
        Builtin("dna", "Splice junctions: none against either kind", _DNA, groups=(("ei", "ie"), ("n",))),
        Builtin(
            "satellite",
            "Landsat pixels: grey soils against the rest",
            _SATELLITE,
            groups=(
                ("grey soil", "damp grey soil", "very damp grey soil"),
                ("red soil", "cotton crop", "vegetation stubble"),
            ),
        ),
        Builtin(
            "vehicle",
            "Silhouettes: bus and van against cars",
            _VEHICLE,
            groups=(("opel", "saab"), ("bus", "van")),
        ),
        Builtin("german", "Good or bad credit risks", f"H. Hofmann, University of Hamburg; {_UCI}"),
        Builtin(
            "mammographic",
            "Benign or malignant masses, from radiologists' notes",
            f"M. Elter and R. Schulz-Wendtland; {_UCI}",
        ),
        Builtin(
            "contraceptive",
            "Use of contraception, from a survey in Indonesia",
            f"T.-S. Lim; {_UCI}",
            groups=(("none",), ("long-term", "short-term")),
        ),
        Builtin("dna3", "Splice junctions: 3 classes", _DNA, 15, 285, file="dna"),
        Builtin("vehicle4", "Silhouettes: 4 classes", _VEHICLE, 20, 380, file="vehicle"),
        Builtin("satellite6", "Landsat pixels: 6 classes", _SATELLITE, 30, 570, file="satellite"),
        Builtin("digits10", "Written digits: all 10", _DIGITS, 50, 550, file="digits"),
        Builtin(
            "zhang_example",
            "Simulated: two points, of which one is rare",
            _ZHANG,
            unlabeled=0,
            distribution="sslm.theory.distributions:Clusters",
            cases="sslm.theory.cases:cases_of",
            parameters={"q": 0.1},
        ),
        Builtin(
            "outliers",
            "Simulated: those two points spread into squares",
            f"After {_ZHANG}",
            unlabeled=0,
            distribution="sslm.theory.distributions:Clusters",
            cases="sslm.theory.cases:cases_of",
            parameters={"q": 0.1, "spread": 0.2, "noise": 0},
        ),
        Builtin(
            "density_example",
            "Simulated: a density that vanishes at the boundary",
            _PAPER,
            labeled=20,
            unlabeled=200,
            distribution="sslm.theory.distributions:Valley",
            cases="sslm.theory.cases:cases_of",
            parameters={"theta": 1, "noise": 0.1},
        ),
    )
}


def load(name: str) -> Dataset | Simulator:
    """A built-in data set, ready for `splits.draw_split`. Tables are cached: do not change them."""
    entry = BUILTIN[name]
    if entry.distribution is not None:
        return Simulator(entry.default_distribution().draw)
    return load_table(name) if entry.simulator is None else Simulator(entry.simulator)


@cache
def load_table(name: str) -> Dataset:
    """A shipped table. Without `groups`, its classes are in alphabetical order."""
    entry = BUILTIN[name]
    file = resources.files(__package__) / "data" / f"{entry.file or name}.csv.gz"
    text = gzip.decompress(file.read_bytes())
    table = pd.read_csv(io.BytesIO(text), dtype={"class": str}, keep_default_na=False, na_values=[""])
    labels = table.pop("class")
    groups = entry.groups or tuple((label,) for label in sorted(labels.unique()))
    classes = labels.map({label: number for number, group in enumerate(groups) for label in group})
    numeric = table.select_dtypes("number").columns
    types = {column: float if column in numeric else "category" for column in table}
    # The copy joins the columns into one block, which makes taking a split's rows quick.
    frame = table.astype(types)[classes.notna()].reset_index(drop=True).copy()
    codes = classes.dropna().to_numpy(np.int64)
    codes.flags.writeable = False
    checksum = hashlib.sha256(text + repr(groups).encode()).hexdigest()
    return Dataset(frame, codes, tuple("/".join(group) for group in groups), checksum, declared_levels=True)
