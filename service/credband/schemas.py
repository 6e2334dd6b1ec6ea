"""The JSON that crosses the wire. The server documents it and the client returns it."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, WithJsonSchema
from typing_extensions import TypedDict  # pydantic refuses typing's own before Python 3.12

# The prediction path checks rows and fractions for every caller, so here they are only described.
Row = Annotated[Any, WithJsonSchema({"anyOf": [{"type": "object"}, {"type": "array"}]})]
Fraction = Annotated[
    float, WithJsonSchema({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1})
]


REQUEST_ID = r"[\w.:=/+-]{1,128}"
LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
"""Those at which intervals are scored."""

ROW_CODES = (
    "likely_to_fail",
    "missing_value",
    "no_time_zone",
    "out_of_range",
    "unseen_category",
    "unusual_combination",
)
INVERSION_CODES = ("no_solution", "several_solutions")
SEARCH_CODES = ("already_tried", "requirements_not_met")
TABLE_CODES = (
    "dependent_rows",
    "duplicates",
    "leak",
    "not_monotone",
    "outlier",
    "piled_up",
    "sentinel",
    "set_aside",
)
SAMPLING_CODES = ("divergences", "still_climbing", "stuck_chain", "too_short")
TRAINING_CODES = (*TABLE_CODES, *SAMPLING_CODES)
HOLDOUT_CODES = ("biased", "low_coverage", "uneven_coverage", "no_gain")
WARNING_CODES = (
    *ROW_CODES,
    *INVERSION_CODES,
    *SEARCH_CODES,
    *TRAINING_CODES,
    *HOLDOUT_CODES,
    "left_out",
    "trained_rows",
    "schema_change",
    "worse",
)


class RowWarning(TypedDict):
    """Why one row's answer deserves less trust."""

    code: str
    column: str | None
    """None if it concerns the whole row."""
    message: str


class ModelWarning(TypedDict):
    """Why a model, or a score of it, deserves less trust. The message says what to do."""

    code: str
    message: str


def _numbers(default: list[float], description: str) -> Any:
    """Pydantic would deep-copy a plain default, which takes longer than the rest of validation."""
    shown: dict[str, Any] = {"default": default}
    return Field(
        default_factory=default.copy,
        description=description,
        json_schema_extra=shown,
        fail_fast=True,
    )


def _version() -> Any:
    return Field(None, description="Refuse with 409 if another version would answer.")


def _rows() -> Any:
    description = "Objects keyed by column name, or arrays in the order of the model's features."
    return Field(min_length=1, description=description)


class PredictRequest(BaseModel):
    """Rows to predict, and the questions to answer about each."""

    model_config = ConfigDict(strict=True, extra="forbid")

    model: str | None = Field(None, description="The model's name. Optional if there is a default.")
    version: str | None = _version()
    rows: list[Row] = _rows()
    levels: list[Fraction] = _numbers([0.95], "The levels of the central intervals.")
    quantiles: list[Fraction] = _numbers([], "Probabilities whose quantiles to return.")
    thresholds: list[FiniteFloat] = _numbers([], "Values y for P(measurement > y).")
    confidence: Fraction | None = Field(
        None, description="Give each quantile one-sided bounds with this confidence, such as 0.95."
    )
    total: bool = Field(False, description="Also give the sum over the rows.")


class RowsRequest(BaseModel):
    """Rows, for the model that the path names."""

    model_config = PredictRequest.model_config

    version: str | None = _version()
    rows: list[Row] = _rows()


class OutcomesRequest(RowsRequest):
    """Rows with their measured target, which in an array comes last."""

    dry_run: bool = Field(False, description="Score the rows, but add nothing to the metrics.")


class InvertRequest(RowsRequest):
    """Objects keyed by column name, with the target and the other features."""

    feature: str = Field(description="The feature to solve for. The rows need not have it.")
    of: Literal["measurement", "mean"] = Field(
        "measurement", description="Whether a row's target was measured, or is a mean to reach."
    )
    level: Fraction = Field(0.95, description="The level of the intervals.")


class ContrastRequest(BaseModel):
    """Pairs of rows. Either side may be one row, which is compared with each of the other's."""

    model_config = PredictRequest.model_config

    version: str | None = _version()
    a: list[Row] = _rows()
    b: list[Row] = _rows()
    levels: list[Fraction] = _numbers([0.95], "The levels of the credible intervals.")


def _optional_list() -> Any:
    """A reply leaves it out where it would be empty."""
    return Field(default_factory=list)


class _Reply(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, protected_namespaces=())


class Interval(_Reply):
    """`lower` to `upper` holds a new measurement; `mean_lower` to `mean_upper`, the mean alone."""

    level: float
    lower: float
    upper: float
    mean_lower: float
    mean_upper: float


class Quantile(_Reply):
    """A new measurement stays below `value` with probability `p`."""

    p: float
    value: float
    lower: float | None = None
    """The population's quantile is above this, with the `confidence`. Absent without one."""
    upper: float | None = None
    """It is below this, likewise."""


class Exceedance(_Reply):
    """The probability that a new measurement is above `threshold`."""

    threshold: float
    probability: float


class Probability(_Reply):
    """The probability that a new measurement is exactly `value`."""

    value: float
    probability: float


class PredictionWarning(_Reply):
    """A reason to trust this row's answer less, such as `out_of_range`."""

    code: str
    column: str | None
    """Null if it concerns the whole row."""
    message: str


class RowPrediction(_Reply):
    """The answer for one row, in the target's units."""

    mean: float
    std: float
    """The standard deviation of a new measurement: std² = noise_std² + model_std²."""
    noise_std: float
    """The scatter of measurements at this row."""
    model_std: float
    """The uncertainty about the mean."""
    intervals: list[Interval]
    quantiles: list[Quantile]
    exceedance: list[Exceedance]
    probabilities: list[Probability] = _optional_list()
    """Of every value of a binary or an ordinal target. Absent otherwise, and past 100 trials."""
    warnings: list[PredictionWarning]


class TracedReply(_Reply):
    _request_id: str | None = None

    @property
    def request_id(self) -> str | None:
        """In a client's reply: what the service's log calls the requests behind it."""
        return self._request_id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TracedReply) and dict(self) == dict(other)


class ModelReply(TracedReply):
    """Which model answered."""

    model: str
    version: str
    """A digest of the model's content."""
    target: str


class TotalInterval(_Reply):
    """It holds the sum with probability `level`."""

    level: float
    lower: float
    upper: float


class TotalQuantile(_Reply):
    """The sum stays below `value` with probability `p`."""

    p: float
    value: float


class RowsTotal(_Reply):
    """The sum of one new measurement of each row."""

    mean: float
    std: float
    intervals: list[TotalInterval]
    quantiles: list[TotalQuantile]


class PredictReply(ModelReply):
    """One prediction for each row, in the order of the request."""

    values: list[float] = _optional_list()
    """Those that an ordinal or a yes/no target can take, in every row. Absent for others."""
    total: RowsTotal | None = None
    """Absent unless it was asked for."""
    predictions: list[RowPrediction]


class Contribution(_Reply):
    """How far one feature moves the mean from the base, with its 95% credible interval."""

    mean: float
    lower: float
    upper: float


class RowExplanation(_Reply):
    """`base` plus the means of the `values` is the row's predicted mean."""

    base: float
    values: dict[str, Contribution]
    warnings: list[PredictionWarning]


class ExplainReply(ModelReply):
    """One explanation for each row, in the order of the request."""

    explanations: list[RowExplanation]


class CredibleInterval(_Reply):
    """It holds the true difference with probability `level`."""

    level: float
    lower: float
    upper: float


class RowContrast(_Reply):
    """The mean at `b` less the mean at `a`."""

    mean: float
    std: float
    intervals: list[CredibleInterval]
    probability: float
    """That the mean at `b` is the higher."""
    warnings: list[PredictionWarning]


class ContrastReply(ModelReply):
    """One contrast for each pair, in the order of the request."""

    contrasts: list[RowContrast]


class RowInversion(_Reply):
    """The value of the feature, with its interval. A date or a time is text."""

    estimate: float | str | None
    """Null if there is no solution."""
    lower: float | str | None
    """An end is null if it is open, and both are if no value fits."""
    upper: float | str | None
    warnings: list[PredictionWarning]


class InvertReply(ModelReply):
    """One inversion for each row, in the order of the request."""

    inversions: list[RowInversion]


class SearchReply(TracedReply):
    """The rows that `optimise` or `suggest` chose, best first."""

    versions: dict[str, str]
    """Of each model that was named."""
    notes: list[str]
    """What the search took for granted, such as a mixture's total."""
    rows: list[dict[str, Any]]


class OutcomesReply(ModelReply):
    """The scores of these rows, as `credband evaluate --json` gives them."""

    model_config = ConfigDict(extra="allow")

    rows: int
    counted: int
    """How many were added to the metrics: none that the model has seen, and none in a dry run."""
    row_warnings: list[dict[str, Any]] = _optional_list()
    """The rows' warnings by `code` and `column`, each with how many `rows`, and a `message`."""
    rmse: float
    nll: float
    crps: float
    bias: float
    """The mean of the prediction less the truth."""
    missed: dict[str, int]
    """How many truths lay `above` and `below` their 95% intervals."""
    coverage: dict[str, float]
    coverage_band: dict[str, list[float]]
    width: dict[str, float]
    trained_rows: int
    left_out: int
    warnings: list[ModelWarning]


class ModelEntry(_Reply):
    """A model on offer."""

    name: str
    version: str
    target: str


class BrokenFile(_Reply):
    """A model file that could not be loaded. An earlier version, if any, is still served."""

    name: str
    error: str


class ModelList(_Reply):
    """Every model on offer."""

    models: list[ModelEntry]
    default: str | None
    """The model that answers a request which names none."""
    broken: list[BrokenFile]


class ModelDetails(ModelEntry):
    """What a model takes, how it was trained and how well it did."""

    model_config = ConfigDict(extra="allow")

    target_labels: list[str] = _optional_list()
    """If the target was two words: the one that counts as 0, and the one that counts as 1."""
    features: list[dict[str, Any]]
    """Each column's `name` and `kind`, the values seen in training, and any `role`."""
    example: dict[str, Any]
    """A valid row."""
    totals: list[dict[str, Any]] = _optional_list()
    """Each mixture's `parts`, and the `total` that they had in every training row."""
    rows: int
    """How many rows it was fitted on."""
    posterior: dict[str, int]
    family: dict[str, Any]
    """The `weights` of the families, and how many `stored_rows` its file holds."""
    recipe: dict[str, Any]
    scores: dict[str, Any] | None
    """Scores on held-out rows, if any were held out."""
    diagnostics: dict[str, Any]
    calibration: dict[str, Any] | None
    """How many later `rows` it was calibrated on, and the `levels` that carry a guarantee."""
    provenance: dict[str, Any]
    """Its `table`, `table_sha256`, `trained_at`, the version of `credband`, and its `parent`."""


class Health(_Reply):
    """The service is up, with its models loaded."""

    status: str


class Problem(_Reply):
    """One fault in a request."""

    loc: list[str | int]
    """The path to the offending value, such as `["rows", 3, "age"]`."""
    msg: str


class ErrorReply(_Reply):
    """The body of every refusal."""

    error: str
    detail: list[Problem]
