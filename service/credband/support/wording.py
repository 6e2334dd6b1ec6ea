"""How a sentence names several things."""

from collections.abc import Sequence

MOST_NAMED = 4


def listed(names: Sequence[str]) -> str:
    """One or more, as in "a, b and c"."""
    if len(names) > MOST_NAMED:
        names = [*names[: MOST_NAMED - 1], f"{len(names) - MOST_NAMED + 1} others"]
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
