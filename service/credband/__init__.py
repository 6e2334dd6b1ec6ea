"""Regression with honest error bars: Bayesian models, fitted offline and served fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from credband.errors import CredbandError

if TYPE_CHECKING:
    from credband.client import AsyncClient, Client
    from credband.decisions.optimising import optimise
    from credband.decisions.suggesting import suggest
    from credband.estimator import BayesianRegressor
    from credband.inference.agess import agess
    from credband.model.fitted import Model, load
    from credband.model.prediction import Prediction
    from credband.training.fitting import train

__all__ = [
    "AsyncClient",
    "BayesianRegressor",
    "Client",
    "CredbandError",
    "Model",
    "Prediction",
    "agess",
    "load",
    "optimise",
    "suggest",
    "train",
]

# Names load on first use, so that `import credband` costs nothing.
_HOMES = {
    "AsyncClient": "client",
    "BayesianRegressor": "estimator",
    "Client": "client",
    "Model": "model.fitted",
    "Prediction": "model.prediction",
    "agess": "inference.agess",
    "load": "model.fitted",
    "optimise": "decisions.optimising",
    "suggest": "decisions.suggesting",
    "train": "training.fitting",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'credband' has no attribute {name!r}")
    return getattr(import_module(f"credband.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
