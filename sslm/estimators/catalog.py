"""Each registered method's scikit-learn class."""

import dataclasses
import functools
import pkgutil
from typing import Any

from sslm.estimators.fitting import MarginClassifier, MethodClassifier
from sslm.registry import METHODS, Method

# These have a docstring with a formula and an example, or methods of their own.
_WRITTEN_OUT = {
    **dict.fromkeys(["SVM", "TSVM", "SSVM", "SPSI", "ESPSI", "GraphClassifier"], "sslm.estimators.methods"),
    **dict.fromkeys(["LambdaSVM", "HardMarginSVM"], "sslm.estimators.zhang"),
    "AutoClassifier": "sslm.estimators.auto",
}
_SHARED = {"strategy": "auto", "unlabeled": -1, "random_state": 0}
_WITH_KERNEL = {"kernel": "linear", "sigma2": None, "tol": None, "backend": "numba"}
_OPTIONS = {"start": "centered", "class_shares": None}


@functools.cache
def estimator_class(method_name: str) -> type:
    """The class that `sslm` exports for a method that names an `estimator`."""
    method = METHODS[method_name]
    if method.estimator in _WRITTEN_OUT:
        return pkgutil.resolve_name(f"{_WRITTEN_OUT[method.estimator]}:{method.estimator}")
    return _derived_class(method)


def _derived_class(method: Method) -> type:
    """A class whose parameters are the grid's, followed by the keywords that all methods take."""
    parameters: dict[str, Any] = {name: values[len(values) // 2] for name, values in method.grid.items()}
    parameters |= {name: _OPTIONS[name] for name in method.options}
    parameters |= _WITH_KERNEL if method.takes_kernel else {}
    parameters |= _SHARED | dict(method.defaults)
    fields = [
        (name, Any, dataclasses.field(default=default, kw_only=name not in method.grid))
        for name, default in parameters.items()
    ]
    docstring = (
        f"{method.summary}.\n\n`sslm.solvers.{method.function.partition(':')[0]}` states the problem and "
        f"explains {', '.join(method.grid)}. See `sslm.estimators.methods` for the shared parameters."
    )
    derived = dataclasses.make_dataclass(
        str(method.estimator),
        fields,
        bases=(MarginClassifier if method.takes_kernel else MethodClassifier,),
        namespace={"method": method.name, "__doc__": docstring},
        eq=False,
        repr=False,
    )
    derived.__module__ = "sslm"  # where pickle looks for it
    return derived
