"""What the standard protocols share: their parameters, and columns made of JSON values."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import NoneType
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat

from credband.api import Model
from credband.errors import InputError
from credband.io.cells import Columns
from credband.model.prediction import listing_of
from credband.predictive.questions import Listing, Questions
from credband.schemas import Fraction
from credband.server.calls import Shape, validate
from credband.server.options import Place, refuse_unread

WIRE = ConfigDict(strict=True, defer_build=True, protected_namespaces=())
"""Unknown keys are ignored, since clients add their own, unless `read_request` knows them."""


def _as_list(value: Any) -> Any:
    """A parameter of the Open Inference Protocol cannot be a list, so `"0.5,0.9"` is one."""
    if isinstance(value, str):
        with suppress(ValueError):
            return [float(part) for part in value.strip("[] ").replace(",", " ").split()]
    return value if isinstance(value, list) else [value]


def _as_number(value: Any) -> Any:
    """Some clients of the Open Inference Protocol send every parameter as text."""
    if isinstance(value, str):
        with suppress(ValueError):
            return float(value)
    return value


_NUMBER = BeforeValidator(_as_number, json_schema_input_type=float | str | None)
_LISTED = BeforeValidator(_as_list, json_schema_input_type=list[float] | float | str)


class CommonParameters(BaseModel):
    """Which model must answer, and the questions: a number, a list, or text with commas."""

    model_config = WIRE

    model: str | None = None
    version: str | None = None
    levels: Annotated[list[Fraction], Field(fail_fast=True), _LISTED] = [0.95]
    quantiles: Annotated[list[Fraction], Field(fail_fast=True), _LISTED] = []
    thresholds: Annotated[list[FiniteFloat], Field(fail_fast=True), _LISTED] = []
    confidence: Annotated[float | None, _NUMBER] = None

    def questions(self) -> Questions:
        lists = tuple(self.levels), tuple(self.quantiles), tuple(self.thresholds)
        return Questions(*lists, self.confidence)


def read_request(shape: type[Shape], value: Any, home: str) -> Shape:
    """Validate it, and refuse an option that it would ignore. `home` is the key for options."""
    asked = validate(shape, value)
    _refuse_unread(asked, value, (), f'Give it as "{home}": {{{{"{{}}": ...}}}}.')
    return asked


def _refuse_unread(parsed: BaseModel, given: dict[str, Any], place: Place, advice: str) -> None:
    fields = type(parsed).model_fields
    refuse_unread(given, fields, place, advice)
    for key in given.keys() & {"params", "parameters"} - fields.keys():  # the other protocol's
        if isinstance(given[key], dict):
            refuse_unread(given[key], (), (*place, key), advice)
    for key, inner in parsed:
        if isinstance(inner, BaseModel):
            _refuse_unread(inner, given[key], (*place, key), advice)
        elif isinstance(inner, list) and inner and isinstance(inner[0], BaseModel):
            for at, each in enumerate(inner):
                _refuse_unread(each, given[key][at], (*place, key, at), advice)


def flat_listing(model: Model) -> Listing:
    """Their outputs are the columns of `credband predict`."""
    return listing_of(model.ensemble.posterior, flat=True)


def as_array(cells: Sequence[Any]) -> np.ndarray:
    """Floats where that loses nothing, since they are read far faster than objects."""
    types = set(map(type, cells))
    if types <= {float, int, NoneType}:
        with suppress(OverflowError):
            numbers = np.array(cells, float)
            if int not in types or not (np.abs(numbers) >= 1e15).any():  # a long code is a label
                return numbers
    return np.fromiter(cells, object, len(cells))


def as_columns(arrays: Mapping[str, np.ndarray], loc: Sequence[str]) -> Columns:
    if len(lengths := {len(array) for array in arrays.values()}) > 1:
        message = f"The columns have from {min(lengths)} to {max(lengths)} values. Make them equal."
        raise InputError(message, loc)
    return Columns(arrays)
