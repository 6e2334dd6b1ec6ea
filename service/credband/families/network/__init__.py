"""The Bayesian neural network: its layers, prior and log posterior, and its draws' components."""

from collections.abc import Sequence
from itertools import product
from typing import Any, get_args

from credband.families.interface import Candidate, Family, Problem
from credband.families.network.posterior import NetworkPosterior
from credband.features.encoder import Encoder
from credband.predictive.transforms import Transform
from credband.recipe import MethodName, Recipe


def _candidates(problem: Problem) -> Sequence[Candidate]:
    from credband.families.network.fit import candidates  # serving has no need of SciPy

    return candidates(problem)


def _from_plain(plain: dict[str, Any], transform: Transform, encoder: Encoder) -> NetworkPosterior:
    return NetworkPosterior.from_plain(plain, transform, encoder.width, encoder.batch_count)


def _described_by(recipe: Recipe) -> bool:
    fixed_noise = not isinstance(recipe.noise, str)
    return recipe.method != "mclmc" or recipe.hidden is not None or fixed_noise


def _variants(recipe: Recipe) -> dict[str, dict[str, Any]]:
    """Each method with each kind of noise, unless the recipe names one."""
    given = recipe.model_fields_set
    methods = [recipe.method] if "method" in given else get_args(MethodName)
    noises = [recipe.noise] if "noise" in given else ["constant", "varying"]
    variants = {}
    for method, noise in product(methods, noises):
        words = f"{noise} noise" if isinstance(noise, str) else f"noise {noise:g}"
        variants[f"{method}, {words}"] = {"method": method, "noise": noise}
    return variants


def _weight_names(posterior: NetworkPosterior) -> list[str]:
    """The mean network's."""
    return [
        f"layer {depth}, {source}→{unit}"
        for depth, layer in enumerate(posterior.layout.mean_layers, start=1)
        for source in (*range(1, layer["fan_in"] + 1), "bias")
        for unit in range(1, layer["fan_out"] + 1)
    ]


FAMILY = Family(
    "a Bayesian neural network",
    _candidates,
    _from_plain,
    prior=0.5,
    keeps_directions=True,
    described_by=_described_by,
    variants=_variants,
    weight_names=_weight_names,
)
