"""The weight between the network and the process, from rows that neither of them saw."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

from credband.evaluation.scores import crps, log_score
from credband.gp.fitting import fit_process
from credband.gp.posterior import ProcessPosterior
from credband.model.families import WEIGHTS, Families
from credband.model.fitted import Model
from credband.model.prediction import as_measured
from credband.recipe import Recipe
from credband.support.progress import Report, within
from credband.training.chains import run_chains
from credband.training.dataset import Dataset
from credband.training.defaults import MANY_ROWS
from credband.training.selection import FEWEST_ROWS, LONGER_TRIAL, MOST_FITTED, MOST_HELD, TRIAL
from credband.training.setup import set_up

ENOUGH_HELD = 450
LONG_TABLES_TRIAL = 2400
NLL_SHARE = 0.5  # beside the relative CRPS, which alone cares too little for the shape
HEAD_START = 3.0  # for the process, in rows' worth of score: a few rows cannot rank the two
TRIAL_DISCOUNT = 0.75  # the final network is better than its trial, and the final process is not
PRECISE = 0.04  # a CRPS, over the target's spread, at which a short trial sells a network short
CONTRADICTED = 0.02


class Weighing(NamedTuple):
    weight: float
    """Of the process."""
    start: np.ndarray | None
    """The process's parameters on one of the folds."""


def weigh(data: Dataset, asked: Recipe, chosen: Mapping[str, Any], report: Report) -> Weighing:
    """By short fits of both, on as many folds as hold out enough rows."""
    rng = np.random.default_rng(asked.seed)
    folds = data.usable_folds(_parts(len(data)), rng)[::-1]  # if ordered, the latest first
    if not folds:
        return Weighing(0.5, None)
    folds = folds[: math.ceil(ENOUGH_HELD / len(folds[0][1]))]
    tests = [data.subset(held).sample(MOST_HELD) for _, held in folds]
    processes: list[ProcessPosterior] = []

    def attempt(trial: Mapping[str, Any], report: Report) -> tuple[np.ndarray, list[Model]]:
        """The scores on all folds, and the last fold's network, even blend and process."""
        fitted = (data.subset(kept).sample(MOST_FITTED) for kept, _ in folds)
        setups, scores = [set_up(rows, asked, **chosen, **trial) for rows in fitted], []
        runs = run_chains([setup.problem for setup in setups], within(report, 0, 0.5))
        for at, (setup, run, test) in enumerate(zip(setups, runs, tests, strict=True)):
            if at == len(processes):
                part = within(
                    report, 0.5 + 0.5 * at / len(folds), 0.5 + 0.5 * (at + 1) / len(folds)
                )
                with threadpool_limits(1):
                    processes.append(fit_process(setup.process, rng, report=part, rough=True)[0])
            network, process = setup.posterior([chain.draws for chain in run]), processes[at]
            parts = Families(network), Families(network, process, 0.5), Families(None, process, 1)
            models = [setup.model(families) for families in parts]
            scores.append(_scores(models, test))
        return np.hstack(scores), models

    scores, models = attempt(trial := weighing_trial(len(data)), report)
    is_precise = scores[0].mean() < PRECISE * data.observed.values.std()
    if is_precise and FEWEST_ROWS <= len(data) < MANY_ROWS and best_weight(*scores):
        scores, models = attempt(trial | {"iterations": LONGER_TRIAL}, lambda _: report(1))
    weight = best_weight(*scores)
    if len(data) < FEWEST_ROWS:
        network_errs = (
            data.observed.plain and not asked.group and _overstates_noise(models[0], data)
        )
        if network_errs and not _overstates_noise(models[2], data):
            weight = 1.0
    elif weight < 1 and len(data) < 2 * MOST_FITTED:  # or the final process has far more rows too
        weight = WEIGHTS[np.abs(WEIGHTS - TRIAL_DISCOUNT * weight).argmin()]
    return Weighing(float(weight), processes[-1].draws[0, 0])


def weighing_trial(rows: int) -> dict[str, Any]:
    return TRIAL | ({"iterations": LONG_TABLES_TRIAL} if rows >= MANY_ROWS else {})


def count_folds(rows: int) -> int:
    """About how many `weigh` fits."""
    return min(_parts(rows), math.ceil(ENOUGH_HELD * _parts(rows) / rows))


def _parts(rows: int) -> int:
    return 8 if rows < 40 else 5


def best_weight(
    network: np.ndarray,
    even: np.ndarray,
    process: np.ndarray,
    log_network: np.ndarray,
    log_process: np.ndarray,
    counts: np.ndarray | None = None,
) -> float:
    """From each row's CRPS at three weights, which fix it at all others, and both log densities."""
    w, bend = WEIGHTS[:, None], 2 * (network + process) - 4 * even
    distance = np.average((1 - w) * network + w * process - w * (1 - w) * bend, 1, counts)
    with np.errstate(divide="ignore"):
        log_density = np.logaddexp(np.log(1 - w) + log_network, np.log(w) + log_process)
    loss = distance / (distance.min() or 1) - NLL_SHARE * np.average(log_density, 1, counts)
    return float(WEIGHTS[np.argmin(loss - HEAD_START * WEIGHTS / len(network))])


def _scores(models: list[Model], rows: Dataset) -> np.ndarray:
    predictions = [as_measured(model.predict(rows.frame), rows.observed) for model in models]
    distances = (crps(each, rows.observed) for each in predictions)
    densities = (log_score(each, rows.observed) for each in predictions[::2])
    return np.array([*distances, *densities, rows.observed.weight])


def _overstates_noise(model: Model, data: Dataset) -> bool:
    """Whether replicates agree better than its noise allows: the classical test of pure error."""
    frame, y = data.frame, pd.Series(data.observed.values)
    settings = pd.util.hash_pandas_object(frame[model.features], index=False).to_numpy()
    freedom = len(y) - len(set(settings))
    errors = (y - y.groupby(settings).transform("mean")) / (model.predict(frame).noise_std + 1e-150)
    return bool(freedom and stats.chi2.cdf(np.square(errors).sum(), freedom) < CONTRADICTED)
