"""What `predict` returns."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from credband.schemas import PredictReply, RowPrediction
from credband.summary import Summary
from credband.tables.columns import RowWarning

if TYPE_CHECKING:
    import pandas as pd


class Predictions(PredictReply):
    """The service's reply for all rows, in their order, from one version of one model."""

    _index: Any = None

    def to_frame(self) -> "pd.DataFrame":
        """A DataFrame with the columns that `credband predict` adds, and the rows' own index."""
        import pandas as pd

        return pd.DataFrame(self._summary().columns(), self._index)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PredictReply) and dict(self) == dict(other)

    @classmethod
    def _joined(cls, replies: list[PredictReply], index: Any) -> Self:
        rows = [row for reply in replies for row in reply.predictions]
        whole = cls.model_validate(dict(replies[0], predictions=rows))
        whole._index = index
        return whole

    def _summary(self) -> Summary:
        rows, first = self.predictions, self.predictions[0]
        warnings = {
            at: [RowWarning(code=w.code, column=w.column, message=w.message) for w in row.warnings]
            for at, row in enumerate(rows)
            if row.warnings
        }
        return Summary(
            tuple(interval.level for interval in first.intervals),
            tuple(quantile.p for quantile in first.quantiles),
            tuple(exceedance.threshold for exceedance in first.exceedance),
            warnings,
            np.array([list(_line(row)) for row in rows]),
        )


def _line(row: RowPrediction) -> Iterator[float]:
    """In the order of `Summary.table`."""
    yield from (row.mean, row.std, row.noise_std, row.model_std)
    for interval in row.intervals:
        yield from (interval.lower, interval.upper, interval.mean_lower, interval.mean_upper)
    yield from (quantile.value for quantile in row.quantiles)
    yield from (exceedance.probability for exceedance in row.exceedance)
