"""The baselines that figures set beside a model."""

from typing import Any, NamedTuple

from credband.dataset import Dataset, open_dataset
from credband.model import Model


class Baselines(NamedTuple):
    ridge: Model
    plain_network: Model


def fit_baselines(model: Model, table: Any) -> Baselines:
    """Ridge regression and a plain network, fitted on the table that `model` was trained on."""
    from credband.baselines import plain_network, ridge  # no other figure needs training code

    data = table if isinstance(table, Dataset) else open_dataset(table, model._asked)
    return Baselines(ridge(data, model._asked), plain_network(data, model._asked))
