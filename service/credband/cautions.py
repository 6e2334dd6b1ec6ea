"""Warnings about a model, each for something that harms its user, and each with what to do.

R-hat raises none: chains in different modes keep it above 1 while their mixture predicts well.
"""

from collections.abc import Iterator, Mapping
from typing import Any, TypedDict

import numpy as np
from scipy.special import bdtr

CHANCE = 0.01
MATERIALLY_LOW = {0.95: 0.9, 0.5: 0.4}  # the coverage, at each level, below which harm begins
LONG_RUN_SECONDS = 3600
SHORT_SHARE = 0.1  # of the default iterations
# In log density per row, the unit of NLL.
MATERIAL_CLIMB = 0.02
MATERIAL_GAP = 1.0


class Caution(TypedDict):
    code: str
    message: str


def about_cost(seconds: float, method: str) -> Iterator[str]:
    """Said before a run starts, while it is cheap to change one's mind."""
    if seconds > LONG_RUN_SECONDS:
        faster = {"agess": "--method mclmc", "mclmc": "--method vi"}.get(method)
        yield (
            f"This run will take roughly {seconds / 3600:.1f} hours. To finish sooner, stop with "
            f"Ctrl-C and give {faster or 'fewer --iterations'} or --effort quick."
        )


def about_length(iterations: int, default: int) -> Iterator[Caution]:
    """A chain that has barely left its warm start looks level, so no trace can show this."""
    if iterations <= SHORT_SHARE * default:
        yield Caution(
            code="too_short",
            message=f"{iterations:,} iterations are too few to explore the posterior, so the error "
            f"bars may be wrong. Raise --iterations: the default here is {default:,}.",
        )


def about_chains(settled: np.ndarray, fits: np.ndarray, rows: int) -> Iterator[Caution]:
    """`settled` is the log density where it should no longer change: chains x iterations.

    `fits` is each chain's mean log predictive density at training rows.
    """
    if _climbing(settled, rows):
        yield Caution(
            code="still_climbing",
            message="The fit was still improving when the run ended. Train again with "
            "--effort thorough, or several times the --iterations.",
        )
    # The prior alone can set log densities far apart, so the fit to the rows must be worse too.
    if stuck := np.sum(_far_below(settled.mean(1) / rows) & _far_below(fits)):
        yield Caution(
            code="stuck_chain",
            message=f"{stuck} of the {len(settled)} chains settled on a far worse fit than the "
            "rest, which blurs the predictions. Raise --effort, or try another --seed.",
        )


def about_holdout(scores: Mapping[str, Any]) -> Iterator[Caution]:
    yield from _low_coverage(
        scores,
        "Try --effort thorough. If that does not help, the held-out rows differ from "
        "the others: look for drift or batches, and for a column that explains them.",
    )
    if scores["rmse"] >= scores["ridge_rmse"] and scores["crps"] >= scores["ridge_crps"]:
        yield Caution(
            code="no_gain",
            message=f"The model did no better than ridge regression on held-out rows (RMSE "
            f"{scores['rmse']:.4g} against {scores['ridge_rmse']:.4g}). Raise --effort, or "
            "add rows or more telling columns. A linear model may be all that this table supports.",
        )


def about_evaluation(scores: Mapping[str, Any]) -> Iterator[Caution]:
    if left_out := scores.get("left_out"):
        yield Caution(code="left_out", message=f"Left out {left_out:,} row(s) with no true value.")
    if scores["trained_rows"]:
        yield Caution(
            code="trained_rows",
            message=f"The model was trained on {scores['trained_rows']:,} of these "
            f"{scores['rows']:,} rows, or on exact copies, so the scores flatter it. Evaluate on "
            "new rows, or read the held-out scores in `credband inspect`.",
        )
    yield from _low_coverage(
        scores, "These rows may differ from those it was trained on. Train again with some of them."
    )


def _climbing(settled: np.ndarray, rows: int) -> bool:
    """Whether the later half lies above the earlier by more than the chains wander anyway."""
    half = settled.shape[1] // 2
    if half < 2:
        return False
    early, late = settled[:, :half], settled[:, -half:]
    wander = np.median(late.std(1)) * (1 + 2 / np.sqrt(len(settled)))
    return bool(late.mean() - early.mean() > max(wander, MATERIAL_CLIMB * rows))


def _far_below(levels: np.ndarray) -> np.ndarray:
    return levels < np.quantile(levels, 0.5, method="higher") - MATERIAL_GAP


def _low_coverage(scores: Mapping[str, Any], advice: str) -> Iterator[Caution]:
    rows = scores["rows"]
    for level, least in MATERIALLY_LOW.items():
        held = scores["coverage"][str(level)]
        if held < least and bdtr(round(held * rows), rows, level) < CHANCE:
            yield Caution(
                code="low_coverage",
                message=f"The {level:.0%} intervals held only {held:.0%} of {rows:,} true values, "
                f"so they are too narrow to trust. {advice}",
            )
            return
