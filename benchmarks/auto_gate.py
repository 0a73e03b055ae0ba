"""Fits the gate that proposes `auto`'s ensemble weights, and measures what each of its parts earns.

python benchmarks/auto_gate.py cache TABLES CACHE   run every expert on every development task (minutes)
python benchmarks/auto_gate.py fit CACHE            write sslm/auto/fitted_gate.py
python benchmarks/auto_gate.py ablate CACHE         drop each expert and sign, and try other constants

TABLES is a folder as auto_tasks.py describes. Its left-out tables are never read here.
"""

import multiprocessing
import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import click
import numpy as np
import pandas as pd
from auto_tasks import Task, development_tasks
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from sslm.auto import blend, constants
from sslm.auto.blend import Evidence, Gate, ensemble_weights
from sslm.auto.panel import fit_panel
from sslm.solvers.interface import Floats, Integers

KIND_WEIGHTS = {
    "records": 4.5,
    "shipped": 2.0,
    "simulated": 1.0,
    "other": 0.7,
    "numbers": 0.7,
    "derived": 0.4,
    "picked": 0.25,
    "complete": 0.15,
}
SIZE_WEIGHTS = {10: 1.5, 30: 1.3, 100: 1.0, 300: 0.7}
"""The gate matters most with few labels. Any other size weighs 0.5."""
ERROR_WEIGHT, ERROR_SHARPNESS = 24, 8
"""The loss is the log loss, which sets the weights' sum, and a smoothed error, which ignores their scale."""
SIGN_PENALTY, SIZE_PENALTY, SLIGHT_PENALTY = 0.004, 0.01, 0.0004
CLUSTER_EXPERTS = "pseudo_labels", "graph"
ROWS_PER_TASK = 200
TABLE_FOLDS = 4
GATE_FILE = Path(blend.__file__).with_name("fitted_gate.py")


@dataclass(frozen=True)
class Trial:
    """What the experts made of one task."""

    case: tuple[str, str, int]
    """The table, its kind and the number of labels."""
    evidence: Evidence
    scores: Floats
    """Of the test rows, as (rows, classes, experts)."""
    truth: Integers
    baseline_error: float

    def without(self, expert: str) -> Trial:
        presence = self.evidence.presence * (np.array(self.evidence.experts) != expert)
        return replace(self, evidence=replace(self.evidence, presence=presence))


def run_experts(task: Task) -> Trial:
    panel = fit_panel(task.rows, np.random.default_rng(0), lambda _: None)
    scores = np.stack([panel.blended(alone).scores(task.test) for alone in np.eye(len(panel.parts))], axis=2)
    baseline = LogisticRegression(max_iter=1000).fit(task.matrix[: len(task.labels)], task.labels)
    case = task.table, task.kind, len(task.labels)
    error = 1 - baseline.score(task.test, task.truth)
    return Trial(case, panel.evidence, scores.astype(np.float32), task.truth, error)


class _Inputs:
    """What the gate reads of the trials, with a column for each of all the experts."""

    def __init__(self, trials: Sequence[Trial], gate: Gate, experts: list[str]) -> None:
        evidence = [trial.evidence for trial in trials]
        placings = [np.equal.outer(one.experts, experts).astype(np.float32) for one in evidence]
        self.signs = np.array([np.append(1, gate.standard_scores(one)) for one in evidence])
        self.sizes = np.array([one.sizes() for one in evidence])
        self.presence = np.array([one.presence @ to for one, to in zip(evidence, placings, strict=True)])
        self.leads = np.array([one.leads() @ to for one, to in zip(evidence, placings, strict=True)])
        gaps = [_gaps(trial) @ to for trial, to in zip(trials, placings, strict=True)]
        groups = pd.Series(map(len, gaps)).groupby(list(map(len, gaps))).indices.values()
        self.stacks = [(members, np.stack([gaps[at] for at in members])) for members in groups]
        """The trials with the same number of classes, and their gaps."""


def fit_gate(trials: Sequence[Trial], dropped_signs: Sequence[str] = ()) -> Gate:
    experts = list(dict.fromkeys(name for trial in trials for name in trial.evidence.experts))
    signs = pd.DataFrame([trial.evidence.signs for trial in trials]).drop(columns=list(dropped_signs))
    gate = Gate({name: (column.mean(), column.std(), 0) for name, column in signs.items()}, 0, {}, {}, 0)
    inputs, importance = _Inputs(trials, gate, experts), _importance(trials)
    n_slopes, shape = inputs.signs.shape[1], (2, len(experts), inputs.sizes.shape[1])
    # The two sets of weights start apart, so that the first is the one for clusters.
    start = np.zeros(shape)
    start[:, :, 0] = [[1 if name in CLUSTER_EXPERTS else -1 for name in experts], [-1] * len(experts)]
    size_penalties = np.broadcast_to([SLIGHT_PENALTY, SIZE_PENALTY, SIZE_PENALTY], shape)
    penalties = np.r_[SLIGHT_PENALTY, [SIGN_PENALTY] * (n_slopes - 1), size_penalties.ravel(), 0]

    def loss(variables: Floats) -> tuple[float, Floats]:
        slopes, logs, lead_slope = variables[:n_slopes], variables[n_slopes:-1].reshape(shape), variables[-1]
        chances = expit(inputs.signs @ slopes)[:, None]
        sets = inputs.presence * np.exp((inputs.sizes @ logs.mT + lead_slope * inputs.leads).clip(-20, 5))
        parts = sets * [chances, 1 - chances]
        losses, by_weight = np.empty(len(trials)), np.empty(sets.shape[1:])
        for members, stack in inputs.stacks:
            losses[members], by_weight[members] = _task_losses(stack, parts.sum(axis=0)[members])
        by_log = parts * by_weight * importance[:, None]
        by_odds = ((1 - chances) * by_log[0] - chances * by_log[1]).sum(axis=1)
        gradient = np.r_[
            by_odds @ inputs.signs, (by_log.mT @ inputs.sizes).ravel(), (by_log * inputs.leads).sum()
        ]
        return importance @ losses + penalties @ variables**2 / 2, gradient + penalties * variables

    first = np.r_[np.zeros(n_slopes), start.ravel(), 0]
    found = minimize(loss, first, jac=True, method="L-BFGS-B", options={"maxiter": 150, "ftol": 1e-7}).x
    fitted = {
        name: (*row[:2], slope) for (name, row), slope in zip(gate.signs.items(), found[1:], strict=False)
    }
    sets = (dict(zip(experts, map(tuple, logs), strict=True)) for logs in found[n_slopes:-1].reshape(shape))
    return Gate(fitted, found[0], *sets, found[-1])


def _gaps(trial: Trial) -> Floats:
    """Each wrong class's score less the true one's, as (wrong classes, rows, experts)."""
    rows = np.arange(ROWS_PER_TASK) % len(trial.truth)
    truth, n_classes = trial.truth[rows], trial.scores.shape[1]
    wrong = (truth + np.arange(1, n_classes)[:, None]) % n_classes
    return trial.scores[rows, wrong] - trial.scores[rows, truth]


def _task_losses(gaps: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each task's loss, and its gradient in the weights."""
    logits = (gaps @ weights[:, None, :, None].astype(np.float32))[..., 0]
    mean_squares = (logits**2).mean(axis=(1, 2), keepdims=True) + 1e-6
    sharpness = ERROR_SHARPNESS / np.sqrt(mean_squares)
    odds, sharp_odds = np.exp(logits.clip(-25, 25)), np.exp((sharpness * logits).clip(-25, 25))
    total_odds, total_sharp = (1 + part.sum(axis=1, keepdims=True) for part in (odds, sharp_odds))
    losses = np.log(total_odds) + ERROR_WEIGHT * (1 - 1 / total_sharp)
    error_slopes = ERROR_WEIGHT * sharpness * sharp_odds / total_sharp / total_sharp
    error_slopes -= logits * (error_slopes * logits).mean(axis=(1, 2), keepdims=True) / mean_squares
    gradient = ((odds / total_odds + error_slopes)[:, :, None] @ gaps).sum(axis=(1, 2), dtype=float)
    return losses.mean(axis=(1, 2), dtype=float), gradient / ROWS_PER_TASK


def _importance(trials: Sequence[Trial]) -> Floats:
    """Dividing by the baseline's error makes the loss follow the ratio of errors."""
    cases = pd.DataFrame([trial.case for trial in trials], columns=["table", "kind", "labels"])
    baseline = cases.assign(error=[trial.baseline_error for trial in trials]).groupby(list(cases)).error
    weights = cases.kind.map(KIND_WEIGHTS) * cases.labels.map(SIZE_WEIGHTS).fillna(0.5)
    # A rare cluster adds little to the error, and matters all the same.
    weights[cases.table == "rare_cluster"] *= 5
    weights /= baseline.transform("size") * (baseline.transform("mean") + 0.06)
    return (weights / weights.sum()).to_numpy()


def cross_fitted_gates(trials: Sequence[Trial], dropped_signs: Sequence[str] = ()) -> list[Gate]:
    """For each trial, a gate that was fitted on other tables. Variants of one table share a fold."""
    stems = [trial.case[0].removeprefix("opt").split("_")[0].rstrip("0123456789") for trial in trials]
    folds = pd.factorize(np.array(stems), sort=True)[0] % TABLE_FOLDS
    gates = [
        fit_gate([trial for trial, own in zip(trials, folds, strict=True) if own != fold], dropped_signs)
        for fold in range(TABLE_FOLDS)
    ]
    return [gates[fold] for fold in folds]


def show_ratios(name: str, trials: Sequence[Trial], gates: Sequence[Gate]) -> None:
    """Geometric means of the error over logistic regression's."""
    results = []
    for trial, gate in zip(trials, gates, strict=True):
        predicted = (trial.scores @ ensemble_weights(trial.evidence, gate)).argmax(axis=1)
        results.append((*trial.case, np.mean(predicted != trial.truth), trial.baseline_error))
    table = pd.DataFrame(results, columns=["table", "kind", "labels", "ours", "theirs"])
    # An error of 0 would have no logarithm.
    means = table.groupby(["table", "kind", "labels"]).mean() + 0.003
    logs = np.log(means.ours / means.theirs)
    parts = {"all": logs.mean(), **logs.groupby("kind").mean()}
    parts["1,000+ labels"] = logs[logs.index.get_level_values("labels") >= 1000].mean()
    click.echo(f"{name:<24}" + "".join(f"  {part} {np.exp(log):.3f}" for part, log in parts.items()))


@click.group()
def main() -> None:
    pass


@main.command("cache")
@click.argument("tables", type=click.Path(exists=True, path_type=Path))
@click.argument("cache", type=click.Path(path_type=Path))
def write_cache(tables: Path, cache: Path) -> None:
    with multiprocessing.Pool(initializer=threadpool_limits, initargs=[1]) as pool:
        cache.write_bytes(pickle.dumps(list(pool.imap(run_experts, development_tasks(tables), 4))))


@main.command()
@click.argument("cache", type=click.Path(exists=True, path_type=Path))
def fit(cache: Path) -> None:
    gate = fit_gate(pickle.loads(cache.read_bytes()))
    lines = ['"""The gate, as benchmarks/auto_gate.py fitted it. Run that again when an expert changes."""']
    lines += ["", "from sslm.auto.blend import Gate", "", "GATE = Gate("]
    for field, rows in {
        "signs": gate.signs,
        "clustered": gate.clustered,
        "unclustered": gate.unclustered,
    }.items():
        lines.append(f"    {field}={{")
        lines += [f'        "{name}": {tuple(np.round(row, 3).tolist())},' for name, row in rows.items()]
        lines.append("    },")
    lines += [f"    intercept={gate.intercept:.3f},", f"    lead_slope={gate.lead_slope:.3f},", ")", ""]
    GATE_FILE.write_text("\n".join(lines))


@main.command()
@click.argument("cache", type=click.Path(exists=True, path_type=Path))
def ablate(cache: Path) -> None:
    trials = pickle.loads(cache.read_bytes())
    gates = cross_fitted_gates(trials)
    show_ratios("everything", trials, gates)
    for name in "WEIGHT_DOUBT", "WEIGHT_FLOOR":
        for factor in 0.01, 0.5, 2:
            with mock.patch.object(constants, name, factor * getattr(constants, name)):
                show_ratios(f"{name} x {factor}", trials, gates)
    for expert in gates[0].clustered:
        fewer = [trial.without(expert) for trial in trials]
        show_ratios(f"no {expert}", fewer, cross_fitted_gates(fewer))
    for sign in gates[0].signs:
        show_ratios(f"no {sign}", trials, cross_fitted_gates(trials, [sign]))


if __name__ == "__main__":
    main()
