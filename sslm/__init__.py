"""Large-margin semi-supervised learning.

The classes load on first use, so that importing sslm loads neither scikit-learn nor numba.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "ESPSI",
    "SPSI",
    "SSVM",
    "SVM",
    "TSVM",
    "AutoClassifier",
    "DegenerateKernelWarning",
    "GESearch",
    "GraphClassifier",
    "HardMarginSVM",
    "LabeledKFold",
    "LambdaSVM",
]

if TYPE_CHECKING:
    from sslm.estimators.auto import AutoClassifier
    from sslm.estimators.checks import DegenerateKernelWarning
    from sslm.estimators.methods import ESPSI, SPSI, SSVM, SVM, TSVM, GraphClassifier
    from sslm.estimators.selection import GESearch, LabeledKFold
    from sslm.estimators.zhang import HardMarginSVM, LambdaSVM
else:
    _MODULES = dict.fromkeys(__all__, "methods") | {
        "AutoClassifier": "auto",
        "DegenerateKernelWarning": "checks",
        "GESearch": "selection",
        "HardMarginSVM": "zhang",
        "LabeledKFold": "selection",
        "LambdaSVM": "zhang",
    }

    def __getattr__(name: str) -> type:
        if name not in _MODULES:
            raise AttributeError(f"module 'sslm' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"sslm.estimators.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
