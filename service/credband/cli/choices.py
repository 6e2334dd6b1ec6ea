"""What a fit chose for itself, in plain words."""

from collections.abc import Mapping
from typing import Any

NOISE_SHAPES = {
    "normal": "The noise is bell-shaped (likelihood normal).",
    "student_t": "The noise allows for outliers (likelihood student_t).",
    "mixture": "The noise may be skewed or have several humps (likelihood mixture).",
}


def choice_lines(recipe: Mapping[str, Any]) -> list[str]:
    lines = [NOISE_SHAPES[recipe["likelihood"]]]
    if recipe["transform"] != "none":
        lines.append(f"The target is fitted on a log scale (transform {recipe['transform']}).")
    elif recipe["nonnegative"]:
        lines.append("No training target is negative, so no prediction is (nonnegative).")
    if step := recipe["resolution"]:
        lines.append(f"The target is recorded in steps of {step:g}, which limits its precision.")
    return lines
