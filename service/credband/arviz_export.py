"""A posterior as ArviZ's own type. ArviZ is optional, so it is imported on demand."""

from typing import Any

import numpy as np

from credband.errors import CredbandError
from credband.posterior import Posterior

DIMENSIONS = {"parameters": ["parameter"], "mean": ["row"], "noise_std": ["row"]}


def to_arviz(posterior: Posterior, inputs: np.ndarray | None) -> Any:
    try:
        import arviz
    except ModuleNotFoundError:
        raise CredbandError("to_arviz needs ArviZ: pip install 'credband[arviz]'.") from None
    variables = {"parameters": posterior.draws.copy()}
    if inputs is not None:
        means, variances = posterior.predictive(inputs).by_draw
        shape = (*posterior.draws.shape[:2], len(inputs))
        variables["mean"] = means.T.reshape(shape)
        variables["noise_std"] = np.sqrt(variances).T.reshape(shape)
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(posterior=variables, dims=DIMENSIONS)
    return arviz.from_dict({"posterior": variables}, dims=DIMENSIONS)
