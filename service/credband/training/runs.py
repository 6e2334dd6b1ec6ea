"""Record what later searches need: the settings that were tried, and the chance of a result."""

import numpy as np
import pandas as pd

from credband.api import Model
from credband.families import families_for
from credband.features.encoder import UNSEEN, Encoder
from credband.features.totals import find_totals
from credband.model.ensemble import Ensemble
from credband.model.row_digests import KEPT, remember
from credband.model.runs import MixtureTotal, Runs, digest_settings
from credband.observations import Observations, Splitter
from credband.recipe import Recipe
from credband.support.progress import Report
from credband.training.budget import Budget
from credband.training.dataset import Dataset
from credband.training.fit import fit_ensemble
from credband.training.target_types import yes_or_no


def runs_of(model: Model, data: Dataset, report: Report, budget: Budget) -> Runs:
    encoder, survey, y = model.encoder, data.survey, data.observed.values
    tried = _values(encoder, data.sample(KEPT).frame, survey.failed[:KEPT])
    blank = _values(encoder, survey.blank)
    is_label = np.array([bool(column.labels) for column in encoder.columns])
    blank = blank[~(np.isnan(blank) | (is_label & (blank == UNSEEN))).any(1)]
    holds_rows = len(model.ensemble.stored_rows(encoder)) > 0
    names = [name for name, kind in encoder.kinds.items() if kind == "number"]
    numbers = tried[:, np.isin(encoder.names, names)]
    return Runs(
        remember(digest_settings(encoder, tried)),
        remember(digest_settings(encoder, blank)),
        np.unique(blank, axis=0) if holds_rows else blank[:0],
        (float(y.min()), float(y.max())),
        tuple(MixtureTotal([names[at] for at in parts], t) for parts, t in find_totals(numbers)),
        _fit_success(model, data, report, budget) if len(survey.failed) else None,
    )


def _values(encoder: Encoder, *frames: pd.DataFrame) -> np.ndarray:
    filled = (encoder.values(frame) for frame in frames if len(frame))
    return np.vstack([np.empty((0, len(encoder.columns))), *filled])


def _fit_success(model: Model, data: Dataset, report: Report, budget: Budget) -> Ensemble:
    """The recipe's directions, weights and noise describe the target, and not its failures."""
    only, *others = families_for(model.asked)  # it may be that no rows are to be stored
    shared = model.asked.model_dump(include={"target", "method", "effort", "seed"})
    recipe = Recipe.checked(shared | {"family": "blend" if others else only})
    frame = pd.concat([data.frame, data.survey.failed])
    rows = np.arange(len(frame))
    survey = data.survey._replace(observed=Observations.of(1.0 * (rows < len(data))), directions={})
    every = Dataset(frame, rows, Splitter(rows), survey, np.ones(len(rows), np.int32))
    raw = every.problem(recipe, model.encoder)
    return fit_ensemble(raw, yes_or_no(raw), report, budget)
