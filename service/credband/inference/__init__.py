"""The methods of inference: a file for each name in `recipe.MethodName`.

Each turns a log density into draws, and knows nothing of networks or tables.
"""

from importlib import import_module
from typing import get_args

from credband.inference.interface import Method, MethodSettings
from credband.recipe import MethodName, Recipe

METHODS: dict[str, Method] = {
    name: import_module(f"{__name__}.{name}").METHOD for name in get_args(MethodName)
}


def settings_of(recipe: Recipe, method: str) -> MethodSettings:
    return METHODS[method].settings.checked(getattr(recipe, method, {}), method)


def burn_in(recipe: Recipe) -> float:
    """The share of each chain that is discarded."""
    variational = METHODS[recipe.method].variational
    return 0.0 if variational else dict(settings_of(recipe, recipe.method))["burn_in"]
