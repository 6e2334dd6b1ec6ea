"""Every training choice, as one validated type.

Its fields are the keys of a recipe file, the flags of `credband train` and the keywords of
`credband.train`. A field left at None follows from the table.
"""

import math
import re
import tomllib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    WithJsonSchema,
)

from credband.errors import InputError

FamilyName = Literal["network", "gp", "linear"]
MethodName = Literal["agess", "vi", "mclmc"]
TargetName = Literal["continuous", "count", "binary", "ordinal"]
# Model files number the shapes of noise in this order, so a new name goes last.
LikelihoodName = Literal["normal", "student_t", "mixture"]
IMPLIED_TYPES = {"exposure": "count", "trials": "binary", "success": "binary"}
Share = Annotated[float, Field(ge=0, lt=1)]


def _one_or_more(given: Any) -> Any:
    plain = given.tolist() if hasattr(given, "tolist") else given  # NumPy's numbers and arrays
    return [plain] if isinstance(plain, str | int | float) else plain


def _line_spans(given: Any) -> list[str]:
    """Each as 2, 40-45 or 40-."""
    if isinstance(given, range) and given.step == 1 and given:
        given = f"{given[0]}-{given[-1]}"
    items = _one_or_more(() if given is None else given)
    text = ",".join(map(str, items)) if isinstance(items, Iterable) else str(items)
    spans = ["-".join(map(str.strip, span.split("-"))) for span in text.split(",") if span.strip()]
    for span in spans:
        found = re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{0,18}))?", span)
        if not (found and 1 <= int(found[1]) <= int(found[2] or found[1])):
            raise ValueError("lines count from 1, and are given as in 2,40-45 (40- is to the end)")
    return spans


def _word(given: Any) -> Any:
    return str(given).lower() if isinstance(given, bool) else given


def _text_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError("give a text encoding, such as utf-8, cp1252 or shift_jis") from None
    return name


def _two_ends(given: Any) -> Any:
    """From 0,100 or ,1. TOML has no null, so infinity is an open end too."""
    ends = given.split(",") if isinstance(given, str) else _one_or_more(given)
    if given is None:
        return None
    try:
        low, high = (None if str(end).strip() in ("", "None") else float(end) for end in ends)
    except (TypeError, ValueError):
        raise ValueError("give the lowest and the highest value, as in 0,100 or ,1") from None
    if not (-math.inf if low is None else low) < (math.inf if high is None else high):
        raise ValueError("the lowest value comes first, and is below the highest")
    return [None if end is None or math.isinf(end) else end for end in (low, high)]


Bounds = Annotated[
    tuple[float | None, float | None] | None,
    BeforeValidator(_two_ends),
    WithJsonSchema({"enum": ["LOW,HIGH"]}),
]
Widths = Annotated[tuple[PositiveInt, ...], BeforeValidator(_one_or_more)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_one_or_more)]
LineSpans = Annotated[tuple[str, ...], BeforeValidator(_line_spans)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, choices: Mapping[str, Any], *within: str) -> Self:
        """`within` names the recipe's table that holds these choices."""
        try:
            return cls.model_validate(choices)
        except ValidationError as error:
            raise InputError(_explain(error, within)) from None


class PriorSettings(Settings):
    """Neal's hierarchical prior. Standard deviations are on the scale that the network sees."""

    relevance: bool = Field(default=True, description="One first-layer precision per input.")
    shape: PositiveFloat = Field(
        default=2.0, description="Shape of the Gamma on a layer's precision."
    )
    rate: PositiveFloat = Field(
        default=2.0, description="Rate of the Gamma on a layer's precision."
    )
    bias_std: PositiveFloat = Field(default=1.0, description="Standard deviation of the biases.")
    weight_std: PositiveFloat | None = Field(
        default=None,
        description="One fixed prior for the mean network's weights, with no hierarchy.",
    )
    noise: Literal["wide", "hierarchical"] = Field(
        default="wide", description="`wide` lets the data set the noise level."
    )


class StartSettings(Settings):
    weights: Literal["warm", "random", "zeros"] = Field(
        default="warm",
        description="Where each chain starts. `warm` first fits the mean network by Adam.",
    )
    median_of: str | None = Field(
        default=None,
        description="A one-chain model file, whose median replaces the mean network's start.",
    )


class Reading(Settings):
    """What a file cannot say for itself."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    missing: Texts = Field(default=(), description="Further spellings of no value, such as -200.")
    columns: Texts = Field(default=(), description="Names for a file without a header.")
    sheet: str | None = Field(default=None, description="The workbook's sheet to read.")
    skip: LineSpans = Field(
        default=(),
        description="Lines of the file, or rows of the sheet, to ignore, as in 2,40-45 or 40-.",
        exclude=True,  # they are one file's, so no model carries them over to another
    )
    encoding: Annotated[str, AfterValidator(_text_encoding)] | None = Field(
        default=None,
        description="Of a text file, such as utf-8 or cp1251, if it is detected wrongly.",
        exclude=True,  # likewise
    )
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="The decimal mark, if numbers such as 1,234 leave it open."
    )
    date_order: Literal["day_first", "month_first", "year_first"] | None = Field(
        default=None, description="How to read dates such as 01/02/2024."
    )


class Recipe(Reading):
    """How to fit a model, as it was asked. Only `target` is required."""

    target: str = Field(description="The column to predict.")
    target_type: Literal["auto", TargetName] = Field(
        default="auto",
        description="continuous for measurements, count, binary for yes/no, or ordinal for a few "
        "ordered values such as ratings. auto tells from the rows.",
    )
    exposure: str | None = Field(
        default=None,
        description="A column to which a count's mean is proportional, such as months of service.",
    )
    trials: str | None = Field(default=None, description="A column with the n of k out of n.")
    success: Annotated[str | None, BeforeValidator(_word)] = Field(
        default=None,
        description="Which of a target's two words counts as 1. Yes/no, true/false and pass/fail "
        "need none.",
    )
    failed: Texts = Field(
        default=("failed", "fail"),
        description="Words in the target that mean a run gave no result, in any case.",
    )
    drop: Texts = Field(default=(), description="Columns to ignore.")
    keep: Texts = Field(default=(), description="Columns to use though they look like identifiers.")
    categorical: Texts = Field(default=(), description="Columns to read as labels, such as codes.")
    censored: str | None = Field(
        default=None,
        description="A column that says which targets are only limits: right, left or none. "
        "Cells such as <0.05 and >8064 need no column.",
    )
    event: str | None = Field(
        default=None,
        description="A column in the survival convention: 1 or true if the failure was seen, and 0 "
        "or false if the true target is higher.",
    )
    sigma: str | None = Field(
        default=None, description="A column with each target's known standard error."
    )
    weight: str | None = Field(
        default=None, description="A column that multiplies each row's log likelihood."
    )
    increasing: Texts = Field(default=(), description="Features along which the mean never falls.")
    decreasing: Texts = Field(default=(), description="Features along which the mean never rises.")
    bounds: Bounds = Field(
        default=None, description="The lowest and highest possible target, as in 0,100 or ,1."
    )
    family: Literal["auto", FamilyName, "blend"] = Field(
        default="auto",
        description="One family of models, or a blend of those that predict best. With a Gaussian "
        "process, the model file holds the training rows. auto blends, unless agess, vi, hidden or "
        "a fixed noise asks for a network.",
    )
    method: MethodName = Field(default="mclmc", description="How to sample the network.")
    effort: Literal["quick", "normal", "thorough"] = Field(
        default="normal", description="How long to sample. Each step is four times the work."
    )
    time_limit: PositiveFloat | None = Field(
        default=None, description="Seconds that training may take. It shortens the chains to fit."
    )
    likelihood: Literal["auto", LikelihoodName] = Field(
        default="auto",
        description="The noise's shape: student_t allows outliers, and mixture several humps.",
    )
    transform: Literal["auto", "none", "log", "log1p"] = Field(
        default="auto", description="The target's scale. log1p is a log that allows zeros."
    )
    nonnegative: bool | None = Field(
        default=None,
        description="Predict nothing below zero. By default, if the targets pile up at zero.",
    )
    resolution: NonNegativeFloat | None = Field(
        default=None,
        description="The step in which the target is rounded, or 0 if its values are exact.",
    )
    hidden: Widths | None = Field(default=None, description="Layer widths of the mean network.")
    noise_hidden: Widths | None = Field(
        default=None, description="Layer widths of the noise network."
    )
    activation: Literal["tanh", "relu"] = Field(
        default="tanh", description="The hidden units' function."
    )
    noise: Literal["varying", "constant"] | PositiveFloat = Field(
        default="varying", description="varying, constant, or a fixed standard deviation."
    )
    chains: PositiveInt | None = Field(default=None, description="Independent runs to pool.")
    iterations: Annotated[int, Field(ge=10)] | None = Field(
        default=None, description="Steps of each chain, with burn-in."
    )
    draws: Annotated[int, Field(ge=2)] | None = Field(
        default=None, description="Posterior draws to store, over all chains."
    )
    seed: int = Field(default=0, ge=0, description="The same seed gives the same draws.")
    holdout: Share = Field(
        default=0.2,
        description="Share of rows first held out for honest scores; 0 skips the check.",
    )
    group: str | None = Field(
        default=None,
        description="A column of batches. Each gets an offset, and no split divides one.",
    )
    order_by: str | None = Field(
        default=None, description="A column by which the latest rows are the ones held out."
    )
    scale_target: bool = Field(default=True, description="Standardise the target before fitting.")
    tame_tails: bool = Field(default=True, description="Apply asinh to heavy-tailed features.")
    prior: PriorSettings = PriorSettings()
    start: StartSettings = StartSettings()
    # Each method's file defines and checks its own settings.
    agess: dict[str, Any] = {}
    vi: dict[str, Any] = {}
    mclmc: dict[str, Any] = {}

    @property
    def stated_type(self) -> str:
        """`target_type`, or the one that another field implies."""
        given = (name for name in IMPLIED_TYPES if getattr(self, name) is not None)
        stated = {f"--{name}": IMPLIED_TYPES[name] for name in given}
        if self.target_type != "auto":
            stated[f"--target-type {self.target_type}"] = self.target_type
        if len(set(stated.values())) > 1 or (self.trials and self.success is not None):
            raise InputError(
                f"{' and '.join(stated)} describe different targets. Give one of them."
            )
        return next(iter(stated.values()), "auto")


class ResolvedRecipe(Recipe):
    """What was fitted. A field that none of the model's parts reads stays as it was asked."""

    family: Literal[FamilyName, "blend"]
    target_type: TargetName = "continuous"
    transform: Literal["none", "log", "log1p"]
    nonnegative: bool
    # A baseline that was saved in format 1 has None.
    resolution: Annotated[NonNegativeFloat, BeforeValidator(lambda step: step or 0.0)]


class ChainRecipe(Recipe):
    """With all that a sampler reads filled in."""

    hidden: Widths
    noise_hidden: Widths
    chains: PositiveInt
    iterations: PositiveInt
    draws: PositiveInt

    @property
    def length(self) -> tuple[int, int]:
        """One chain's iterations, and how many draws it keeps."""
        return self.iterations, self.draws // self.chains


def trace_name(method: str | None) -> str:
    return "ELBO" if method == "vi" else "log density"


def read_toml(path: Path, what: str) -> dict[str, Any]:
    """The choices in a recipe or a space, not yet validated: flags may still complete them."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"The {what} {path} is not valid TOML in UTF-8: {error}.") from None


def make_recipe(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> Recipe:
    """Validate `base` with `overrides` laid over it, key by key within the nested tables."""
    choices = dict(base)
    for key, value in overrides.items():
        both_tables = isinstance(value, Mapping) and isinstance(choices.get(key), Mapping)
        choices[key] = {**choices[key], **value} if both_tables else value
    return Recipe.checked(choices)


def _explain(error: ValidationError, within: tuple[str, ...]) -> str:
    first = error.errors()[0]
    path = [*within, *map(str, first["loc"])]
    field = ".".join(path[: 2 if within or path[0] in ("prior", "start") else 1])
    if first["type"] == "missing":
        return "Name the column to predict: --target NAME, or `target` in the recipe."
    if first["type"] == "extra_forbidden":
        name = ".".join(path)[:100]
        near = get_close_matches(name, Recipe.model_fields, n=1)
        return f"A recipe has no field {name!r}." + (f" Did you mean {near[0]!r}?" if near else "")
    if field == "noise":
        return f"noise must be 'varying', 'constant' or a positive number, not {first['input']!r}."
    return f"{field} cannot be {first['input']!r}. {first['msg']}."
