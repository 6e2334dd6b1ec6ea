"""The largest jobs that credband accepts. Each is far above real use, and is checked up front."""

from numbers import Integral

from credband.errors import InputError

MOST_ROWS = 10_000_000
MOST_COLUMNS = 2000
MOST_CHAINS = 1024
MOST_STEPS = 200_000_000  # over all chains, since every step's log density is kept
MOST_STORED = 250_000_000  # draws x weights: a file of 1 GB
MORE_RUNS = "`credband design --pending TABLE` plans more runs, away from these."


def require_at_most(count: int, limit: int, what: str, advice: str) -> None:
    if count > limit:
        raise InputError(f"Too many {what}: {count:,} is past the limit of {limit:,}. {advice}")


def require_whole(value: object, name: str, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"The {name} must be a whole number from {least}, not {value!r}.")
