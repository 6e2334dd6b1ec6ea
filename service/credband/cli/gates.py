"""`--fail-on`: a warning that a pipeline has named stops it, with its own exit status."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import typer

from credband.cli import terminal
from credband.errors import InputError
from credband.schemas import INVERSION_CODES, SEARCH_CODES, WARNING_CODES

FAILED = 3


def gate_codes(given: list[str] | None, impossible: Collection[str], why: str) -> set[str]:
    """A slip in a code, or one that this run cannot raise, would make a gate that never fails."""
    from credband.io.cells import suggestion

    codes = {code.strip().lower() for text in given or () for code in text.split(",")} - {""}
    if code := min(codes - set(WARNING_CODES), default=None):
        hint = suggestion(code, WARNING_CODES) or f" The codes are {', '.join(WARNING_CODES)}."
        raise InputError(f"There is no warning {code!r} to fail on.{hint}")
    reasons = dict.fromkeys(impossible, why)
    reasons |= dict.fromkeys(INVERSION_CODES + SEARCH_CODES, "only `invert` or a search raises it")
    if code := min(codes & reasons.keys(), default=None):
        raise InputError(f"--fail-on {code} could never fail: {reasons[code]}.")
    return codes


def enforce(codes: set[str], warnings: Iterable[Mapping[str, Any]], outcome: str = "") -> None:
    if failed := codes & {warning["code"] for warning in warnings}:
        terminal.tell(f"The gate failed on {', '.join(sorted(failed))}.{outcome}")
        raise typer.Exit(FAILED)
