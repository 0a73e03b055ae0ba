"""Estimates the error on the unlabelled rows from a random sample of held-out rows."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, logit

from sslm.solvers.interface import Floats

CONFIDENCE = 0.9
_INTERCEPTS = np.linspace(-12, 8, 201)
_SLOPES = np.linspace(0, 2, 9)
_USUAL_SLOPE, _SLOPE_SPREAD = 0.8, 0.4
_DOUBT_RANGE = (0.005, 0.95)
"""A model that is surer than this is not believed."""
_QUANTILES = (np.arange(100) + 0.5) / 100
_DRAWS = 4000
_MODEL_SPREAD = 0.12
"""In log odds: the final model's error is not quite that of the models that each lacked some labels."""
_LEAST_SKEW = 0.12
"""Held-out doubts are not quite on the scale of the others, so even a random sample strays this far."""
_SKEW_STANDARD_ERRORS = 2.5


def estimate_error(
    wrong: NDArray[np.bool_], held_out_doubts: Floats, weights: Floats, unlabeled_doubts: Floats
) -> tuple[float, tuple[float, float]]:
    """The share of the unlabelled rows that are predicted wrongly, and its interval.

    The plain share of wrong rows in the sample would be too high once the hard rows have been picked out of
    the rest. So the sample shows how the chance of being wrong depends on the model's doubt, by a Bayesian
    logistic regression, and that is applied to the doubts of the rows that are left. With equal doubts, this
    is Jeffreys' interval, a little widened.
    """
    # Unequal weights say less than equal ones: as much as Kish's effective number of rows.
    weights = weights * weights.sum() / (weights @ weights)
    sample, rest = (logit(doubts.clip(*_DOUBT_RANGE)) for doubts in (held_out_doubts, unlabeled_doubts))
    center = sample.mean()
    intercepts, slopes = (grid.reshape(-1, 1) for grid in np.meshgrid(_INTERCEPTS, _SLOPES))
    log_odds = intercepts + slopes * (sample - center)
    log_likelihood = log_expit(np.where(wrong, log_odds, -log_odds)) @ weights
    jeffreys = np.sqrt((expit(log_odds) * expit(-log_odds)) @ weights)
    slope_prior = np.exp(-0.5 * ((slopes[:, 0] - _USUAL_SLOPE) / _SLOPE_SPREAD) ** 2)
    posterior = np.exp(log_likelihood - log_likelihood.max()) * jeffreys * slope_prior
    errors = expit(intercepts + slopes * (np.quantile(rest, _QUANTILES) - center)).mean(axis=1)

    rng = np.random.default_rng(0)
    chances = rng.choice(errors, _DRAWS, p=posterior / posterior.sum())
    chances = expit(logit(chances) + rng.normal(0, _MODEL_SPREAD, _DRAWS))
    # Few rows may stray from their chances.
    shares = rng.binomial(len(rest), chances) / len(rest)
    low, middle, high = np.quantile(shares, [(1 - CONFIDENCE) / 2, 0.5, (1 + CONFIDENCE) / 2]).tolist()
    return middle, (low if wrong.any() else 0.0, high)


def skew_of(
    held_out_doubts: Floats, weights: Floats, unlabeled_doubts: Floats
) -> Literal["hard", "easy"] | None:
    """Whether a sample is clearly more or less doubtful than the rest, by its mean rank among them."""
    rest = np.sort(unlabeled_doubts)
    ranks = (rest.searchsorted(held_out_doubts, "left") + rest.searchsorted(held_out_doubts, "right")) / 2
    skew = np.average(ranks, weights=weights) / len(rest) - 0.5
    standard_error = np.sqrt((1 / len(ranks) + 1 / len(rest)) / 12)
    if abs(skew) < max(_LEAST_SKEW, _SKEW_STANDARD_ERRORS * standard_error):
        return None
    return "hard" if skew > 0 else "easy"
