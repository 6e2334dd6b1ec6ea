"""credband as a scikit-learn regressor."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, time
from numbers import Integral
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from credband.errors import InputError
from credband.io.cells import is_frame
from credband.model.prediction import Prediction, summarise
from credband.predictive.questions import Questions
from credband.recipe import Recipe
from credband.training.train import train

FLAG = re.compile(rf"(?<= )--({'|'.join(Recipe.model_fields).replace('_', '-')})(?![\w-])")


class BayesianRegressor(RegressorMixin, BaseEstimator):
    """credband's model. It scales its own inputs, and takes labels, dates and gaps.

    The parameters are fields of the recipe, and None leaves one at its default. `recipe` holds any
    others, such as `{"transform": "log"}`. After `fit`, `model_` is the `credband.Model`.

    >>> regressor = BayesianRegressor().fit(X, y)  # doctest: +SKIP
    >>> lower, upper = regressor.predict_interval(X, level=0.9).T  # doctest: +SKIP
    """

    def __init__(
        self,
        *,
        method: str | None = None,
        effort: str | None = None,
        likelihood: str | None = None,
        hidden: Sequence[int] | None = None,
        chains: int | None = None,
        iterations: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        recipe: Mapping[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.effort = effort
        self.likelihood = likelihood
        self.hidden = hidden
        self.chains = chains
        self.iterations = iterations
        self.random_state = random_state
        self.recipe = recipe

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on all rows. No rows are held out, unless `recipe` sets `holdout`.

        `sample_weight` multiplies each row's log likelihood, as the recipe's `weight` does.
        """
        target = str(getattr(y, "name", None) or "y")
        values = check_array(column_or_1d(y, warn=True), ensure_2d=False, ensure_min_samples=2)
        values = values.astype(float) if values.dtype == bool else values
        table = self._table(X, reset=True)
        check_consistent_length(table, values)
        target = _unused(target, table)
        choices = {name: value for name, value in self.get_params().items() if value is not None}
        base, seed = choices.pop("recipe", {}), choices.pop("random_state", None)
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        table = pd.concat([table, pd.Series(values, name=target)], axis=1)
        if sample_weight is not None:
            weights = column_or_1d(check_array(sample_weight, dtype=float, ensure_2d=False))
            check_consistent_length(table, weights)
            choices["weight"] = _unused("sample_weight", table)
            table[choices["weight"]] = weights
        base = {"holdout": 0, "seed": seed, **base}
        with _advising_the_recipe():
            self.model_ = train(table, base, progress=False, target=target, **choices)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The means; with `return_std`, also the standard deviations of new measurements."""
        prediction = self._predict(X)
        mean = prediction.mean.copy()
        return (mean, prediction.std.copy()) if return_std else mean

    def predict_interval(self, X: Any, level: float = 0.95) -> np.ndarray:
        """Rows x 2: the lower and upper bounds for a new measurement."""
        return np.column_stack(self._predict(X).interval(level))

    def predict_quantiles(self, X: Any, quantiles: ArrayLike = (0.05, 0.5, 0.95)) -> np.ndarray:
        """Rows x quantiles."""
        questions = Questions((), tuple(np.ravel(quantiles).tolist()))
        return summarise(self._predict(X), questions).quantiles

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file for `credband serve`. An array's columns are named x1, x2 and so on."""
        check_is_fitted(self)
        self.model_.save(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _predict(self, X: Any) -> Prediction:
        check_is_fitted(self)
        with _advising_the_recipe():
            return self.model_.predict(self._table(X, reset=False))

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        """scikit-learn checks the names, so from here on columns go by position."""
        checks: dict[str, Any] = {"skip_check_array": is_frame(X), "ensure_all_finite": "allow-nan"}
        if not is_frame(X) and _has_labels_or_dates(X):
            checks = {"dtype": object, "ensure_all_finite": False}
        X = validate_data(self, X, reset=reset, **checks)
        table = X.to_pandas() if hasattr(X, "to_pandas") else pd.DataFrame(X)
        numbered = [f"x{at + 1}" for at in range(self.n_features_in_)]
        names = list(getattr(self, "feature_names_in_", numbered))
        return table.set_axis(names, axis=1).reset_index(drop=True)


@contextmanager
def _advising_the_recipe() -> Iterator[None]:
    """Errors name the flags of `credband train`, which here are the keys of `recipe`."""
    try:
        yield
    except InputError as error:
        if flag := FLAG.search(str(error)):
            text = FLAG.sub(lambda each: f"`{each[1].replace('-', '_')}`", str(error))
            key = flag[1].replace("-", "_")
            error.args = (f'{text} The estimator takes such choices as recipe={{"{key}": ...}}.',)
        raise


def _unused(name: str, table: pd.DataFrame) -> str:
    return _unused(f"{name}_", table) if name in table else name


def _has_labels_or_dates(X: Any) -> bool:
    if np.asarray(X).dtype.kind not in "OU":
        return False
    return any(isinstance(cell, str | date | time) for cell in np.asarray(X, object).flat)
