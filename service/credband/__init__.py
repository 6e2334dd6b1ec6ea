"""Regression with honest error bars: Bayesian models, fitted offline and served fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from credband.errors import CredbandError, CredbandWarning

if TYPE_CHECKING:
    from credband.api import Model, load
    from credband.client import AsyncClient, Client
    from credband.decisions.design import design
    from credband.decisions.optimisation import optimise
    from credband.decisions.suggestion import suggest
    from credband.estimator import BayesianRegressor
    from credband.inference.agess import agess
    from credband.model.prediction import Prediction
    from credband.training.train import train

__all__ = [
    "AsyncClient",
    "BayesianRegressor",
    "Client",
    "CredbandError",
    "CredbandWarning",
    "Model",
    "Prediction",
    "agess",
    "design",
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
    "Model": "api",
    "Prediction": "model.prediction",
    "agess": "inference.agess",
    "design": "decisions.design",
    "load": "api",
    "optimise": "decisions.optimisation",
    "suggest": "decisions.suggestion",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'credband' has no attribute {name!r}")
    return getattr(import_module(f"credband.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
