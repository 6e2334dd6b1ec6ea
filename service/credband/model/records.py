"""What a model records about its fit, and the checks on a model file's content.

A checksum shows that a file is whole, not that it makes sense. The encoder, the posterior and the
recipe check how their own parts fit together. Here is the rest: what commands and replies read
without a further look, and finite numbers that would overflow.
A later release may add keys anywhere.
"""

import json
from typing import Annotated, Any, NotRequired

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from typing_extensions import TypedDict

from credband.families.interface import DensityMixing, PredictionMixing
from credband.predictive.likelihoods import LIKELIHOODS
from credband.recipe import FamilyName
from credband.schemas import ModelWarning

LARGEST = 1e12  # on the networks' scale, where float32 must hold its square
WIDEST_LOG = 1500  # the logs of all positive floats lie closer together
ARRAYS = {
    "draws": ("float32", 3),
    "traces": ("float32", 2),
    "row_digests": ("uint64", 1),
}
Count = Annotated[int, Field(ge=1, lt=2**53)]


class Scores(TypedDict):
    """docs/reading-the-numbers.md explains them. The three tables are by level, such as "0.95"."""

    rows: Count
    rmse: float
    nll: float
    crps: float
    coverage: dict[str, float]
    coverage_band: dict[str, list[float]]
    width: dict[str, float]
    bias: NotRequired[float]
    missed: NotRequired[dict[str, int]]
    """Format 1 has neither."""
    effective_rows: NotRequired[Count]
    """If their weights differ: as many rows of equal weight would say as much."""


class ReliableGroup(TypedDict):
    """Rows with similar chances. If those are right, the observed rate is likely in the band."""

    predicted: float
    observed: float
    band: list[float]


class HeldOutScores(Scores):
    ridge_rmse: float
    ridge_crps: float
    baseline: NotRequired[str]
    """What those two are of, if not ridge regression."""
    average_rmse: NotRequired[float]
    """Of always guessing the training rows' average, for each unit of any exposure or trials."""
    reliability: NotRequired[list[ReliableGroup]]
    """Of a yes/no target."""
    caveat: NotRequired[str]
    """Why the scores may flatter the model in use."""
    folds: NotRequired[int]
    """If they are pooled over cross-validation."""


class Provenance(TypedDict):
    """Where a model came from. What is not known is None."""

    table: str | None
    table_sha256: str | None
    trained_at: str | None
    credband: str | None
    parent: str | None


UNKNOWN_ORIGIN = dict.fromkeys(Provenance.__annotations__)


class BatchScatter(TypedDict):
    """Standard deviations, in the target's units."""

    column: str
    count: int
    between: float
    within: float


class Diagnostics(TypedDict):
    """The first four are the lead part's, if it was sampled."""

    burn_in: NotRequired[float]
    log_density: NotRequired[DensityMixing]
    predictions: NotRequired[PredictionMixing]
    divergences: NotRequired[int]
    warnings: list[ModelWarning]
    set_aside: NotRequired[dict[str, str]]
    copies: NotRequired[int]
    """Of the model's rows, those that equal an earlier one."""
    batches: NotRequired[BatchScatter]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, arbitrary_types_allowed=True)


class _Column(_Strict):
    name: str
    min: float
    typical: float
    max: float
    labels: list[str]
    pooled: list[str]


class _Encoder(_Strict):
    columns: list[_Column]
    inputs: np.ndarray


class _Part(_Strict):
    family: FamilyName
    weight: float
    posterior: dict[str, Any]
    settings: dict[str, Any]


class _Transform(_Strict):
    centre: float
    spread: float
    log: bool
    least: float
    most: float


class _Content(_Strict):
    encoder: _Encoder
    parts: list[_Part] = Field(min_length=1)
    transform: _Transform
    rows: Count
    provenance: Provenance
    scores: HeldOutScores | None
    diagnostics: Diagnostics | Annotated[dict[str, Any], Field(max_length=0)]


def check_content(content: dict[str, Any]) -> None:
    """Raises ValueError for a value of the wrong type, shape or size."""
    found = _Content.model_validate(content)
    names = [column.name for column in found.encoder.columns]
    if len(set(names)) != len(names):
        raise ValueError("two of its columns have one name")
    if (np.abs(found.encoder.inputs[:, -1], dtype=float) > LARGEST).any():
        raise ValueError("its stand-in for a missing value is too large")
    if any(part.settings.get("likelihood", "normal") not in LIKELIHOODS for part in found.parts):
        raise ValueError("one of its parts has an unknown likelihood")
    if found.scores and not {"0.5", "0.95"} <= found.scores["coverage"].keys():
        raise ValueError("its scores lack a level")
    target = found.transform
    if target.log and target.spread > WIDEST_LOG:
        raise ValueError("its target's spread is too large")
    if not target.log and target.least - target.centre > LARGEST * target.spread:
        raise ValueError("its target's least value is too large")
    if not target.log and target.centre - target.most > LARGEST * target.spread:
        raise ValueError("its target's highest value is too small")
    for key, (dtype, axes) in ARRAYS.items():
        array = content[key]
        if not (isinstance(array, np.ndarray) and (array.dtype, array.ndim) == (dtype, axes)):
            raise ValueError(f"{key} is not a {axes}-D array of {dtype}")
        if not np.isfinite(array).all():
            raise ValueError(f"{key} holds numbers that are not finite")


def require_json(value: Any) -> None:
    """Raises ValueError or TypeError for NaN, an array, or text that is not Unicode."""
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()


def explain_fault(error: Exception) -> str:
    """The fault in one short line, however much of the file the error quotes."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        text = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    else:
        text = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
    return " ".join(text[:200].encode(errors="replace").decode().split())
