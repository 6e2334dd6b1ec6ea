"""What may leave this process. Cached arrays may not: they are laid out for one vector width."""

from dataclasses import fields, is_dataclass, replace
from typing import Any


def without_caches(value: Any) -> Any:
    """A dataclass made anew from its fields, as is any dataclass among those."""
    if type(value) is tuple:
        return tuple(map(without_caches, value))
    if not is_dataclass(value) or isinstance(value, type):
        return value
    given = (field.name for field in fields(value) if field.init)
    return replace(value, **{name: without_caches(getattr(value, name)) for name in given})
