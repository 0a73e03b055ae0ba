"""The base of the classifiers whose costs may be left at None. The rule is in `solvers.margin.untuned`."""

from collections.abc import Callable
from dataclasses import replace

from sslm.estimators.checks import positive
from sslm.estimators.fitting import MarginClassifier
from sslm.registry import METHODS, Method
from sslm.solvers.interface import Grid, Settings, grid_points
from sslm.tuning.classes import Fitted, Sample

# Untuned, σ² for each column. At the paper's 1, a typical row is too far from a few labels to feel them.
_UNTUNED_WIDTH = 4


class CostsByRule(MarginClassifier):
    """Fits the registered method if every cost is given, and else its untuned form."""

    costs_: list[dict[str, float]]

    def _inputs(
        self, sample: Sample, searched: Grid, progress: Callable[[str], None] | None
    ) -> tuple[Method, Grid, Settings]:
        method = METHODS[self.method]
        given = {
            name: searched.get(name) or [positive(name, getattr(self, name))]
            for name in method.grid
            if name in searched or getattr(self, name) is not None
        }
        settings = self._settings(progress)
        if not given and settings.sigma2 is None:
            settings = replace(settings, sigma2=_UNTUNED_WIDTH * sample.features.shape[1])
        if len(given) < len(method.grid):
            method = replace(method, function=f"margin.untuned:fit_{method.name}", grid=given)
        return method, given, settings

    def _keep(self, fitted: Fitted) -> None:
        super()._keep(fitted)
        own = {name: getattr(self, name) for name in METHODS[self.method].grid}
        self.costs_ = [own | grid_points(fit.grid)[0] for fit in fitted.fits]
