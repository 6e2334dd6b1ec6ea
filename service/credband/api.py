"""The model as users hold it: a fitted model, with each job that takes one as a method.

A job is imported when it is first called, since serving has no need of pandas or SciPy.
"""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from credband.io.cells import index_of
from credband.model.fitted import FittedModel
from credband.recipe import Reading

if TYPE_CHECKING:
    import pandas as pd

    from credband.decisions.contrast import Contrast
    from credband.decisions.explanation import Explanation


class Model(FittedModel):
    """What `credband.train` returns and `credband.load` opens."""

    def evaluate(
        self,
        table: Any,
        *,
        by: str | Sequence[str] = (),
        against: "Model | str | None" = None,
        **reading: Any,
    ) -> dict[str, Any]:
        """Score the model on a table (a path or a DataFrame) that has the target column.

        `by` names columns to split the scores by. `against` is an older model to compare with, or
        the name of a column that holds another tool's point predictions.
        Other keywords are the recipe's fields for reading a file, such as `sheet`. Read `warnings`
        and `row_warnings` in the result: they tell if the model was trained on these rows, or a
        label is misspelt.
        """
        from credband.evaluation.evaluate import evaluate

        return evaluate(self, table, Reading.checked(reading), by, against).result

    def calibrate(self, table: Any, **reading: Any) -> "Model":
        """A new model, whose centre and spread are corrected on recent rows with their targets.

        Nothing is refitted, and an earlier calibration is replaced. docs/runbook.md states the
        guarantee that the intervals then carry.
        """
        from credband.evaluation.conformal import calibrate

        return calibrate(self, table, Reading.checked(reading)).model

    def contrast(self, a: Any, b: Any) -> "Contrast":
        """How much higher the mean is at each row of `b` than at that of `a`.

        Either may be a single row, which is then compared with each of the other's.
        """
        from credband.decisions.contrast import contrast

        return contrast(self, a, b)

    def invert(
        self, rows: Any, feature: str, *, of: str = "measurement", level: float = 0.95
    ) -> "pd.DataFrame":
        """The value of `feature` that explains each row's measured target, with its interval.

        `rows` hold the target and the other features. With `of="mean"` it is the value at which
        the mean equals the target, as for an ED50.
        """
        from credband.decisions.inversion import invert

        index = index_of(rows)
        return invert(self, rows, feature, of, level).to_frame(index)

    def explain(self, rows: Any) -> "Explanation":
        """Each feature's part in each row's mean: Shapley values, with credible intervals."""
        from credband.decisions.explanation import explain

        return explain(self, rows)

    def importance(self) -> "pd.DataFrame":
        """How far each feature typically moves the mean, in the target's units. Largest first."""
        from credband.decisions.sensitivity import Sensitivity

        return Sensitivity(self).importance

    def effects(self) -> "pd.DataFrame":
        """The average prediction along each feature, less its own average: partial dependence."""
        from credband.decisions.sensitivity import Sensitivity

        return Sensitivity(self).effects

    def interactions(self) -> "pd.DataFrame":
        """How far the important features change each other's effects. Strongest pair first."""
        from credband.decisions.sensitivity import Sensitivity

        return Sensitivity(self).interactions


def load(path: str | PathLike[str]) -> Model:
    """Open a model file that `Model.save` or `credband train` wrote."""
    return Model.from_file(path)
