"""Text and numbers, made fit to print."""

import re

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal."""
    return _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)


def rough(value: float) -> str:
    """Two significant digits, with 120 not spelled 1.2e+02."""
    return f"{float(f'{value:.2g}'):g}"
