"""The user's rows as JSON, a batch at a time, and the replies joined again."""

from collections.abc import Mapping, Set
from datetime import timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic_core import PydanticSerializationError, to_json

from credband.errors import InputError
from credband.io.cells import index_of, is_frame, require_distinct, require_rows
from credband.predictive.questions import Listing, Questions, Summary
from credband.schemas import PredictReply, SearchReply

AS_THEY_ARE = {str, int, bool, type(None)}
if TYPE_CHECKING:
    import pandas as pd


class Batches:
    def __init__(self, given: Any) -> None:
        require_rows(given)
        if is_frame(given):
            require_distinct(map(str, given.columns))
        self._given = given
        self.index = index_of(given)

    def __len__(self) -> int:
        return len(self._given)

    def between(self, start: int, stop: int) -> list[Any]:
        part = (self._given if self.index is None else self._given.iloc)[start:stop]
        if not is_frame(part):
            return list(map(_plain, part))
        names = list(map(str, part.columns))
        columns = (map(_plain, part[label].to_list()) for label in part.columns)
        return [dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True)]


def encode(request: dict[str, Any]) -> bytes:
    """Infinity travels as it is, so that the service can name its row and column."""
    try:
        return to_json(request, inf_nan_mode="constants", fallback=_from_array)
    except (PydanticSerializationError, TypeError) as error:
        raise InputError(f"The request cannot be written as JSON: {error}") from None


def _plain(value: Any) -> Any:
    """Every way to spell "no value" becomes None. Dates are left for `to_json` to write."""
    if type(value) in AS_THEY_ARE:
        return value
    match value:
        case float() | np.floating() | Decimal():
            return float(value) if value == value else None
        case Mapping():
            return {str(name): _plain(cell) for name, cell in value.items()}
        case list() | tuple():
            return list(map(_plain, value))
        case np.ndarray() | np.generic():
            if value.dtype.kind in "Mm":  # nanoseconds would come out as integers
                value = value.astype(f"{value.dtype.kind}8[us]")
            return _plain(value.tolist())
        case timedelta():
            return value.total_seconds()
    if type(value).__name__ == "Interval":  # a label, from `pandas.cut`
        return str(value)
    if type(value).__name__ == "Period":
        return value.to_timestamp()
    return None if type(value).__name__ in ("NAType", "NaTType") else value


def as_levels(cells: Any) -> Any:
    """JSON has no sets, and would show two levels as a range's ends. Three cells are levels."""
    return _plain([*cells] * (3 if len(cells) < 3 else 1) if isinstance(cells, Set) else cells)


def _from_array(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"it holds a value of type {type(value).__name__}")
    return value.tolist()


class Predictions(PredictReply):
    """The service's reply for all rows, in their order, from one version of one model."""

    _index: Any = None

    def to_frame(self) -> "pd.DataFrame":
        """A DataFrame with the columns that `credband predict` adds, and the rows' own index."""
        import pandas as pd

        rows = [row.model_dump() for row in self.predictions]
        questions = Questions.of_record(rows[0])
        table = np.array([list(questions.line_of(row)) for row in rows])
        yes_or_no = self.values == [0, 1]
        listing = Listing(() if yes_or_no else tuple(self.values), True, yes_or_no)
        if listing.values:
            chances = [[each["probability"] for each in row["probabilities"]] for row in rows]
            table = np.hstack([table, chances])
        warnings = {at: row["warnings"] for at, row in enumerate(rows)}
        summary = Summary(questions, table, warnings, listing)
        return pd.DataFrame(summary.columns(), self._index)


class FoundRows(SearchReply):
    """The service's reply to a search."""

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows)


def with_index(reply: PredictReply, index: Any) -> Predictions:
    whole = Predictions.model_validate(dict(reply))
    whole._index, whole._request_id = index, reply.request_id
    return whole
