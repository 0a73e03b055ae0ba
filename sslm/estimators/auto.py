"""The classifier with nothing to tune."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from sslm.auto.learning import Learner, probabilities
from sslm.errors import InputError
from sslm.estimators.base import SemiSupervisedClassifier
from sslm.estimators.checks import one_of, positive, seed_of
from sslm.estimators.labels import Shares, read_labels
from sslm.features import DEFAULT_ENCODER
from sslm.features.encoder import Table
from sslm.features.frames import FrameLayout, are_embeddings, as_one_column, read_frame
from sslm.features.targets import class_order
from sslm.features.understanding import ROLES
from sslm.files import cells
from sslm.files.source import Options
from sslm.labeling.review import Report, review
from sslm.progress import default_progress
from sslm.solvers.interface import Floats, Integers

_NUMBERS = ("integer", "floating", "mixed-integer-float", "boolean")
_EMBEDDING_COST = 100
"""Embedding a text takes about as long as learning from this many rows, so its progress is shown sooner."""


class AutoClassifier(SemiSupervisedClassifier):
    """Learns from a raw table in which only some rows have a label. It has nothing to tune.

    X may be a DataFrame, an array, a sparse matrix or a list of texts. Its columns are read as `sslm fit`
    reads a file's: numbers, money, dates, durations, categories, identifiers, text and vectors, with gaps.

    Parameters
    ----------
    embed : True, a hub name or a folder, to read text with a pretrained encoder. It needs `sslm[text]`.
    class_weight : "balanced" makes every class matter equally, however rare. A dict gives the cost of
        missing each class that it names, against 1 for the others.
    class_shares : the true shares, if the labels were not picked at random: by label, or in class order.
    ignore, categorical, text, keep : columns to leave out, to read as such, or to use though they look like
        identifiers.
    missing : more values that mean no value, such as -999.
    decimal, dates : "." or ",", and "dmy" or "mdy", where the cells leave that open.
    infer_columns : False takes numeric columns as numbers and all others as categories, and leaves none out.
    unlabeled : the value in y that marks a row without a label, beside None and NaN.
    random_state : the seed. The same seed gives the same model.

    Attributes
    ----------
    classes_ : the labels, sorted.
    transduction_ : each training row's label, as given or as predicted.
    columns_ : what became of each column, as `sslm fit` prints it. Empty if X is all numbers, and no frame.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> X, truth = make_blobs(200, centers=[[0, 0], [8, 8]], random_state=0)
    >>> y = np.where(np.arange(200) < 6, truth, -1)
    >>> model = AutoClassifier().fit(X, y)
    >>> model.score(X, truth)
    1.0
    >>> y[model.suggest(3)]
    array([-1, -1, -1])
    """

    def __init__(
        self,
        *,
        embed: bool | str | None = None,
        class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
        class_shares: Shares = None,
        ignore: Sequence[Any] = (),
        categorical: Sequence[Any] = (),
        text: Sequence[Any] = (),
        keep: Sequence[Any] = (),
        missing: Sequence[Any] = (),
        decimal: Literal[".", ","] | None = None,
        dates: Literal["dmy", "mdy"] | None = None,
        infer_columns: bool = True,
        unlabeled: Any = -1,
        random_state: Any = 0,
    ) -> None:
        self.embed = embed
        self.class_weight = class_weight
        self.class_shares = class_shares
        self.ignore = ignore
        self.categorical = categorical
        self.text = text
        self.keep = keep
        self.missing = missing
        self.decimal = decimal
        self.dates = dates
        self.infer_columns = infer_columns
        self.unlabeled = unlabeled
        self.random_state = random_state

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        progress: Callable[[str], None] | None = None,
        picked: ArrayLike | None = None,
    ) -> Self:
        """Fit to the rows of X. In y, None, NaN and the marker `unlabeled` mean that a row has no label.

        `progress` is told what a long fit is doing. Without it, fits to 100,000 rows or more report to
        standard error. `picked` is True for each row that was chosen for labelling, as by `suggest`.
        """
        table = self._checked(X, reset=True)
        n_rows, seed = table.shape[0], seed_of(self.random_state)
        labels = read_labels(y, n_rows, self.unlabeled)
        self._costs = self._read_costs(labels.classes.tolist())
        if picked is not None and (picked := np.asarray(picked, bool)).shape != (n_rows,):
            raise InputError(f"picked needs True or False for each of the {n_rows:,} rows.")
        # Classes are numbered as a file's are, so that `sslm fit` learns the very same model.
        self._order = np.array(class_order([cells.key(str(label)) for label in labels.classes]))
        codes = self._order.argsort()[labels.codes]
        classes = labels.restore(np.pad(codes, (0, n_rows - len(codes)), constant_values=-1))
        given = labels.shares(self.class_shares)
        shares = None if given is None else np.array(given)[self._order]

        report = (
            progress or default_progress(n_rows * (_EMBEDDING_COST if self.embed else 1)) or (lambda _: None)
        )
        embed = DEFAULT_ENCODER if self.embed is True else str(self.embed or "")
        learner = Learner(self._read(table, classes >= 0), classes, seed, report, embed or None)
        learned = learner.learn(classes, picked, self.class_weight == "balanced", shares)
        self.encoder_, self.model_, self.classes_ = learner.encoder, learned.model, labels.classes
        self.transduction_ = self.classes_[self._order][learned.predicted]
        if self._costs is not None:
            self.transduction_[classes < 0] = self.predict(X)[classes < 0]
        points = learner.points(learned.model)
        self.review_ = review(
            classes, learned.predicted, learned.doubts, learned.held_out, points, seed, picked, shares
        )
        return self

    def predict_proba(self, X: Table) -> Floats:
        """Each row's probability of each class in `classes_`."""
        check_is_fitted(self)
        features = self._checked(X, reset=False)
        if not features.shape[0]:
            raise InputError("X has no rows.")
        if self._layout:
            features = self._layout.features(self._frame(features))
        chances = probabilities(self.encoder_, self.model_, features)[:, self._order.argsort()]
        return chances if self._costs is None else chances * self._costs / (chances @ self._costs)[:, None]

    def decision_function(self, X: Table) -> Floats:
        """The log odds of `classes_[1]` for two classes; else each class's log probability."""
        logs = np.log(self.predict_proba(X).clip(1e-300))
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def suggest(self, count: int = 10) -> Integers:
        """The positions in X of the unlabelled rows most worth labelling next, best first."""
        check_is_fitted(self)
        if not isinstance(count, Integral) or count < 0:
            raise InputError(f"count must be a whole number from 0, not {count!r}.")
        return self.review_.suggest(count)

    def report(self) -> Report:
        """The estimated error on the unlabelled rows, each class's recall, and the labels that look wrong."""
        check_is_fitted(self)
        return self.review_.report(self.classes_[self._order].tolist())

    def _read_costs(self, labels: list[Any]) -> Floats | None:
        if not isinstance(self.class_weight, Mapping):
            one_of("class_weight", self.class_weight, (None, "balanced"))
            return None
        if unknown := [label for label in self.class_weight if label not in labels]:
            raise InputError(f"class_weight names {unknown[0]!r}, but the classes are {labels}.")
        return np.array([positive("A class_weight", self.class_weight.get(label, 1)) for label in labels])

    def _read(self, table: Table, labeled: NDArray[np.bool_]) -> Table:
        """The features of the training rows. Sets `columns_`, and the layout by which new rows are read."""
        roles = {role: _listed(getattr(self, role)) for role in ROLES}
        options = Options(
            decimal=one_of("decimal", self.decimal, (None, ".", ",")),
            dates=one_of("dates", self.dates, (None, "dmy", "mdy")),
            missing=tuple(map(str, _listed(self.missing))),
        )
        self.columns_: dict[str, str] = {}
        self._layout: FrameLayout | None = None
        asked = any(roles.values()) or bool(options.missing)
        self._one_block = not asked and are_embeddings(table)
        plain = not isinstance(table, pd.DataFrame) and table.dtype.kind in "biuf"
        if not self.infer_columns or (plain and not asked and not self._one_block):
            return table
        understood, self._layout = read_frame(self._frame(table), labeled, roles, options)
        self.columns_ = understood.summaries
        return understood.features

    def _frame(self, table: Table) -> pd.DataFrame:
        if hasattr(table, "tocsr"):
            raise InputError(
                "X is a sparse matrix, but this classifier reads its columns. Pass a dense table."
            )
        return as_one_column(table) if self._one_block else pd.DataFrame(table, copy=False)

    def _checked(self, X: Table, reset: bool) -> Table:
        if hasattr(X, "to_pandas"):  # an Arrow or Polars table
            X = X.to_pandas()
        if isinstance(X, list | tuple):
            X = np.array(X, dtype=object)
        if getattr(X, "ndim", 2) == 1 and pd.api.types.infer_dtype(X) == "string":
            X = pd.DataFrame({"text": np.asarray(X, dtype=object)})
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        table = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        if table.dtype.kind == "O" and pd.api.types.infer_dtype(table.ravel()) in _NUMBERS:
            return np.where(pd.isna(table), np.nan, table).astype(float)
        return table

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _listed(values: Any) -> list[Any]:
    return list(values) if pd.api.types.is_list_like(values) else [] if values is None else [values]
