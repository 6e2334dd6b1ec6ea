"""Discrete targets. Each type has a likelihood and a support, behind a link.

A family predicts a latent location and scale, as it does for a continuous target. The type turns
those into a distribution on its support, so nothing that follows asks which type it was.
"""

from typing import Any

from credband.targets.binary import Binary
from credband.targets.count import Count
from credband.targets.interface import TargetType
from credband.targets.ordinal import Ordinal

TYPES: dict[str, Any] = {"count": Count, "binary": Binary, "ordinal": Ordinal}


def to_plain(target: TargetType) -> dict[str, Any]:
    return {"likelihood": type(target).__name__.lower(), **vars(target)}


def from_plain(plain: dict[str, Any], size_at: int | None) -> TargetType:
    """`size_at` is the encoder's. It raises ValueError for content that makes no sense."""
    fields = dict(plain)
    target: TargetType = TYPES[fields.pop("likelihood")].from_plain(fields)
    if target.size_at != size_at:
        raise ValueError("its target does not fit its inputs")
    return target
