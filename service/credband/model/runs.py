"""What a search must know of the runs behind a model: which were tried, and which failed."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from credband.features.encoder import Encoded, Encoder
from credband.model.ensemble import Ensemble
from credband.model.prediction import Prediction
from credband.model.row_digests import digest_rows
from credband.schemas import RowWarning

LIKELY = 0.5


class MixtureTotal(NamedTuple):
    """Features whose sum was the same in every run."""

    parts: list[str]
    total: float


def _no_digests() -> np.ndarray:
    return np.empty(0, np.uint64)


@dataclass(frozen=True, eq=False)
class Runs:
    """A model of an earlier format knows none of this."""

    tried: np.ndarray = field(default_factory=_no_digests)
    """Digests of the settings that gave a result, or failed."""
    blank: np.ndarray = field(default_factory=_no_digests)
    """Digests of those whose target was left empty."""
    blank_rows: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    """Their values, if the model holds training rows anyway."""
    extremes: tuple[float, ...] = ()
    """The lowest and the highest target."""
    totals: tuple[MixtureTotal, ...] = ()
    success: Ensemble | None = None
    """A yes/no model of whether a run gives a result, if any failed."""

    def warned(self, rows: Encoded) -> Encoded:
        """With `likely_to_fail` among the warnings of the rows that are."""
        if self.success:
            risks = 1 - Prediction(self.success.posterior, rows).mean
            for row in np.flatnonzero(risks > LIKELY).tolist():
                message = (
                    f"A run here gives no result with a chance of {risks[row]:.0%}. "
                    "The answer is for one that does."
                )
                warning = RowWarning(code="likely_to_fail", column=None, message=message)
                rows.warnings[row] = [*rows.warnings.get(row, ()), warning]
        return rows

    def to_plain(self) -> dict[str, Any]:
        totals = [each._asdict() for each in self.totals]
        return vars(self) | {"totals": totals, "success": self.success and self.success.to_plain()}

    @classmethod
    def from_plain(cls, plain: dict[str, Any], encoder: Encoder) -> Self:
        digests = [np.asarray(plain[name]) for name in ("tried", "blank")]
        rows = np.array(plain["blank_rows"], float).reshape(-1, len(encoder.columns))
        extremes = tuple(map(float, plain["extremes"]))
        totals = tuple(MixtureTotal(list(t["parts"]), float(t["total"])) for t in plain["totals"])
        labels = [at for at, column in enumerate(encoder.columns) if column.labels]
        highest = [encoder.columns[at].ends[1] for at in labels]
        if not (
            all((each.dtype, each.ndim) == (np.uint64, 1) for each in digests)
            and len(extremes) in (0, 2)
            and np.isfinite([*rows.flat, *extremes, *(each.total for each in totals)]).all()
            and (rows[:, labels] == rows[:, labels].clip(0, highest)).all()
            and all(encoder.kinds[name] == "number" for each in totals for name in each.parts)
        ):
            raise ValueError("its record of runs is not valid")
        success = plain["success"] and Ensemble.yes_or_no_from_plain(plain["success"], encoder)
        return cls(digests[0], digests[1], rows, extremes, totals, success or None)


def digest_settings(encoder: Encoder, values: np.ndarray) -> np.ndarray:
    inputs, _ = encoder.inputs_of(np.ascontiguousarray(values[:, : len(encoder.columns)]))
    return digest_rows(inputs, np.zeros(len(inputs)))
