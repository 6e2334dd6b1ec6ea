"""How a conclusion names the members of a tie."""

from collections.abc import Sequence

MOST_NAMED = 4


def listed(names: Sequence[str]) -> str:
    """Two or more, as in "a, b and c"."""
    if len(names) > MOST_NAMED:
        names = [*names[: MOST_NAMED - 1], f"{len(names) - MOST_NAMED + 1} others"]
    return f"{', '.join(names[:-1])} and {names[-1]}"
