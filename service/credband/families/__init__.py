"""The families of models: a module for each name in `recipe.FamilyName`.

Nothing outside this package knows one from another. `interface.py` says what each must offer.
"""

from importlib import import_module
from typing import get_args

from credband.families.interface import Family
from credband.recipe import FamilyName, Recipe

FAMILIES: dict[str, Family] = {
    name: import_module(f"{__name__}.{name}").FAMILY for name in get_args(FamilyName)
}


def families_for(recipe: Recipe) -> list[str]:
    """Those that may have a part in the model. `auto` is all, unless the recipe describes one."""
    if recipe.family in FAMILIES:
        return [recipe.family]
    described = [
        n for n, each in FAMILIES.items() if each.described_by and each.described_by(recipe)
    ]
    return described if described and recipe.family == "auto" else list(FAMILIES)
