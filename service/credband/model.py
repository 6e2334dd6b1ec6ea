"""A fitted model: the encoder that turns rows into numbers, and the posterior over networks."""

import textwrap
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from credband import arviz_export, model_file, soundness
from credband.errors import ModelFileError
from credband.files import user_path
from credband.posterior import Posterior
from credband.prediction import Prediction
from credband.recipe import Recipe, make_reading
from credband.row_digests import count_remembered
from credband.tables.encoding import Encoder

if TYPE_CHECKING:
    from credband.tables.parsing import Measured

VERSION_LENGTH = 12


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `credband.train` returns and `credband.load` opens."""

    _encoder: Encoder
    _posterior: Posterior
    _recipe: Recipe
    _asked: Recipe  # before defaults filled it in: new rows may call for other defaults
    rows: int
    """How many rows it was fitted on."""
    scores: dict[str, Any] | None = None
    """Scores on held-out rows, with `ridge_rmse` and `ridge_crps`; None without a holdout."""
    diagnostics: dict[str, Any] = field(default_factory=dict)
    """How the sampling went, and `warnings`: reasons to trust the model less."""
    _traces: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    _row_digests: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))

    @property
    def target(self) -> str:
        """The name of the predicted column."""
        return self._recipe.target

    @property
    def features(self) -> list[str]:
        """The columns that a row needs, in the order that an array must follow."""
        return list(self._encoder.names)

    @property
    def draws(self) -> np.ndarray:
        """The posterior sample: chains x draws per chain x parameters."""
        return self._posterior.draws

    @cached_property
    def version(self) -> str:
        """A digest of the model's content."""
        return model_file.digest(self._content())[:VERSION_LENGTH]

    def predict(self, rows: Any) -> Prediction:
        """The predictive distribution of each row.

        `rows` is a DataFrame, a list of dicts, or a 2-D array in the order of `features`.
        """
        index = rows.index if hasattr(rows, "iloc") else None
        return Prediction(self._posterior, self._encoder.encode(rows), index)

    def evaluate(self, table: Any, **reading: Any) -> dict[str, Any]:
        """Score the model on a table (a path or a DataFrame) that has the target column.

        Keywords are the recipe's fields for reading a file, such as `sheet`. Read `warnings` in
        the result: it tells, for one, if the model was trained on these rows.
        """
        return self._score(self._read(table, **reading))

    def to_arviz(self, rows: Any = None) -> Any:
        """The draws as ArviZ's own type. Given `rows`, also each draw's `mean` and `noise_std`.

        Judge convergence by those two: many settings of a network's `parameters` are equivalent.
        """
        inputs = None if rows is None else self._encoder.encode(rows).inputs
        return arviz_export.to_arviz(self._posterior, inputs)

    def describe(self) -> dict[str, Any]:
        """What `credband inspect --json` prints, as plain values."""
        chains, draws, parameters = self.draws.shape
        return {
            "version": self.version,
            "target": self.target,
            "features": self._encoder.describe(),
            "example": self._encoder.example(),
            "rows": self.rows,
            "posterior": {"chains": chains, "draws": chains * draws, "parameters": parameters},
            "recipe": self._recipe.model_dump(mode="json"),
            "scores": self.scores,
            "diagnostics": self.diagnostics,
        }

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file. A file already there stays whole until the new one is complete."""
        model_file.write(user_path(path), self._content())

    def __repr__(self) -> str:
        recipe, scores = self._recipe, self.scores
        lines = [
            f"credband.Model {self.version}: predicts {self.target!r} from "
            f"{textwrap.shorten(', '.join(self.features), 200, placeholder=' ...')}",
            f"  fitted on {self.rows:,} rows by {recipe.method}, with likelihood "
            f"{recipe.likelihood} and transform {recipe.transform}",
        ]
        if scores:
            lines.append(
                f"  on {scores['rows']:,} held-out rows: RMSE {scores['rmse']:.4g} (ridge "
                f"{scores['ridge_rmse']:.4g}), 95% intervals held {scores['coverage']['0.95']:.0%}"
            )
        warnings = self.diagnostics.get("warnings", [])
        return "\n".join(lines + [f"  warning: {each['message']}" for each in warnings])

    def _read(self, table: Any, **reading: Any) -> "Measured":
        from credband.tables.scoring import read_measured  # serving never needs it

        return read_measured(table, self._encoder, self._recipe, make_reading(reading))

    def _score(self, measured: "Measured") -> dict[str, Any]:
        from credband import cautions, evaluation  # they import SciPy, which slows a start

        rows, y = self._encoder.encode(measured.frame), measured.frame[self.target].to_numpy()
        scores = evaluation.score(Prediction(self._posterior, rows), y)
        targets = self._posterior.transform.forward(y)
        scores["trained_rows"] = count_remembered(self._row_digests, rows.inputs, targets)
        scores["left_out"] = measured.left_out
        return {**scores, "warnings": list(cautions.about_evaluation(scores))}

    def _content(self) -> dict[str, Any]:
        return {
            **self._posterior.to_plain(),
            "encoder": self._encoder.to_plain(),
            "recipe": self._recipe.model_dump(mode="json"),
            "asked": self._asked.model_dump(mode="json", exclude_defaults=True),
            "rows": self.rows,
            "scores": self.scores,
            "diagnostics": self.diagnostics,
            "traces": self._traces,
            "row_digests": self._row_digests,
        }


def load(path: str | PathLike[str]) -> Model:
    """Open a model file that `Model.save` or `credband train` wrote."""
    content = model_file.read(user_path(path))
    try:
        soundness.check_content(content)
        encoder = Encoder.from_plain(content["encoder"])
        model = Model(
            encoder,
            Posterior.from_plain(content, encoder.width),
            Recipe.model_validate(content["recipe"]),
            Recipe.model_validate(content["asked"]),
            content["rows"],
            content["scores"],
            content["diagnostics"],
            content["traces"],
            content["row_digests"],
        )
        # The file's own, or a recipe field that a later release adds would change it.
        vars(model)["version"] = model_file.digest(content)[:VERSION_LENGTH]
        soundness.require_json(model.describe())
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
        fault = soundness.explain(error)
        raise ModelFileError(f"{path} is damaged ({fault}). Train the model again.") from None
    return model
