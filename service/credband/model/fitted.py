"""A fitted model: the encoder that turns rows into numbers, and its posterior."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from credband.errors import CredbandError, ModelFileError
from credband.features.encoder import Encoded, Encoder
from credband.features.inputs import Input
from credband.io.cells import locate, match
from credband.model import records, storage
from credband.model.families import Families
from credband.model.prediction import Prediction, moments_of_draws
from credband.model.redaction import redacted
from credband.model.row_digests import digest_rows
from credband.observations import NEW_BATCH, Observations
from credband.recipe import Reading, Recipe, ResolvedRecipe
from credband.support.files import Readers, narrowest, readers_of, user_path

if TYPE_CHECKING:
    import pandas as pd

    from credband.decisions.contrasting import Contrast
    from credband.decisions.explaining import Explanation

VERSION_LENGTH = 12


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `credband.train` returns and `credband.load` opens."""

    _encoder: Encoder
    _families: Families
    _recipe: ResolvedRecipe
    _asked: Recipe  # before defaults filled it in: new rows may call for other defaults
    rows: int
    """How many rows it was fitted on."""
    _row_digests: np.ndarray
    scores: dict[str, Any] | None = None
    """Scores on held-out rows, with `ridge_rmse` and `ridge_crps`; None without a holdout."""
    diagnostics: dict[str, Any] = field(default_factory=dict)
    """How the sampling went, and `warnings`: reasons to trust the model less."""
    _traces: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    _provenance: Mapping[str, Any] = field(default_factory=lambda: records.UNKNOWN_ORIGIN)
    _readers: Readers = "everyone"  # of the files that it was made from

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
        """The posterior sample: chains x draws per chain x parameters.

        It is the network's, or with `family="gp"` that of the covariance's log parameters.
        """
        return self._families.draws

    @cached_property
    def version(self) -> str:
        """A digest of the model's content."""
        return storage.digest(self._content())[:VERSION_LENGTH]

    def predict(self, rows: Any) -> Prediction:
        """The predictive distribution of each row.

        `rows` is a DataFrame, a list of dicts, or a 2-D array in the order of `features`.
        """
        index = rows.index if hasattr(rows, "iloc") else None
        return Prediction(self._families.posterior, self._encoder.encode(rows), index)

    def evaluate(
        self,
        table: Any,
        *,
        by: str | Sequence[str] = (),
        against: "Model | None" = None,
        **reading: Any,
    ) -> dict[str, Any]:
        """Score the model on a table (a path or a DataFrame) that has the target column.

        `by` names columns to split the scores by, and `against` is an older model to compare with.
        Other keywords are the recipe's fields for reading a file, such as `sheet`. Read `warnings`
        in the result: it tells, for one, if the model was trained on these rows.
        """
        from credband.evaluation.evaluating import evaluate

        return evaluate(self, table, Reading.checked(reading), by, against).result

    def calibrate(self, table: Any, **reading: Any) -> "Model":
        """A new model, whose centre and spread are corrected on recent rows with their targets.

        Nothing is refitted, and an earlier calibration is replaced. docs/runbook.md states the
        guarantee that the intervals then carry.
        """
        from credband.evaluation.calibrating import calibrate

        return calibrate(self, table, Reading.checked(reading)).model

    def contrast(self, a: Any, b: Any) -> "Contrast":
        """How much higher the mean is at each row of `b` than at that of `a`.

        Either may be a single row, which is then compared with each of the other's.
        """
        from credband.decisions.contrasting import contrast

        return contrast(self, a, b)

    def explain(self, rows: Any) -> "Explanation":
        """Each feature's part in each row's mean: Shapley values, with credible intervals."""
        from credband.decisions.explaining import explain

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

    def to_arviz(self, rows: Any = None) -> Any:
        """The draws as ArviZ's own type. Given `rows`, also each draw's `mean` and `noise_std`.

        Judge convergence by those two: many settings of a network's `parameters` are equivalent.
        """
        try:
            import arviz
        except ModuleNotFoundError:
            raise CredbandError("to_arviz needs ArviZ: pip install arviz") from None
        variables = {"parameters": self.draws.copy()}
        if rows is not None:
            means, variances = moments_of_draws(self.predict(rows))[..., self._families.by_chain()]
            shape = (*self.draws.shape[:2], -1)
            variables |= {
                "mean": means.T.reshape(shape),
                "noise_std": np.sqrt(variances).T.reshape(shape),
            }
        dims = {"parameters": ["parameter"], "mean": ["row"], "noise_std": ["row"]}
        if arviz.__version__.startswith("0."):
            return arviz.from_dict(posterior=variables, dims=dims)
        return arviz.from_dict({"posterior": variables}, dims=dims)

    def describe(self) -> dict[str, Any]:
        """What the service tells of it, as plain values. They quote no rare training cell."""
        (chains, draws, parameters), later = self.draws.shape, self._families.calibration
        return {
            "version": self.version,
            "target": self.target,
            "features": self._encoder.describe(),
            "example": self._encoder.example(),
            "rows": self.rows,
            "posterior": {"chains": chains, "draws": chains * draws, "parameters": parameters},
            "family": self._families.describe(),
            "recipe": self._recipe.model_dump(mode="json"),
            "scores": self.scores,
            "diagnostics": redacted(self.diagnostics),
            "calibration": later and {"rows": later.rows, "levels": later.levels},
            "provenance": dict(self._provenance),
        }

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, which is no more readable than the files that it was made from.

        A file already there stays whole until the new one is complete.
        """
        storage.write(user_path(path), self._content(), self._readers)

    def __reduce__(self) -> tuple[Any, ...]:
        """As its file's content: what predicting has cached is laid out for this CPU alone."""
        return _restore, (storage.plain(self._content()), self.version, self._readers)

    def __repr__(self) -> str:
        recipe, scores = self._recipe, self.scores
        by = f" by {recipe.method}, with likelihood {recipe.likelihood}" * (recipe.family != "gp")
        lines = [
            f"credband.Model {self.version}: predicts {self.target!r} from "
            f"{textwrap.shorten(', '.join(self.features), 200, placeholder=' ...')}",
            f"  fitted on {self.rows:,} rows{by}, with transform {recipe.transform}",
            f"  {self._families.describe()['summary']}",
        ]
        if later := self._families.calibration:
            lines.append(f"  calibrated on {later.rows:,} later rows")
        elif scores:
            lines.append(
                f"  on {scores['rows']:,} held-out rows: RMSE {scores['rmse']:.4g} (ridge "
                f"{scores['ridge_rmse']:.4g}), 95% intervals held {scores['coverage']['0.95']:.0%}"
            )
        warnings = self.diagnostics.get("warnings", [])
        return "\n".join(lines + [f"  warning: {each['message']}" for each in warnings])

    def _content(self) -> dict[str, Any]:
        return {
            **self._families.to_plain(),
            "encoder": self._encoder.to_plain(),
            "recipe": self._recipe.model_dump(mode="json"),
            "asked": self._asked.model_dump(mode="json", exclude_defaults=True),
            "rows": self.rows,
            "scores": self.scores,
            "diagnostics": self.diagnostics,
            "traces": self._traces,
            "row_digests": self._row_digests,
            "provenance": self._provenance,
        }


def load(path: str | PathLike[str]) -> Model:
    """Open a model file that `Model.save` or `credband train` wrote."""
    content, checksum = storage.read(user_path(path))
    try:
        content = storage.migrated(content)
        records.check_content(content)
        model = _restore(content, checksum[:VERSION_LENGTH], readers_of(path))
        records.require_json(model.describe())
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
        fault = records.explain_fault(error)
        raise ModelFileError(f"{path} is damaged ({fault}). Train the model again.") from None
    return model


def _restore(content: dict[str, Any], version: str, readers: Readers) -> Model:
    distinct = content["rows"] - content["diagnostics"].get("copies", 0)
    encoder = Encoder.from_plain(content["encoder"], distinct)
    model = Model(
        encoder,
        Families.from_plain(content, encoder),
        ResolvedRecipe.model_validate(content["recipe"]),
        Recipe.model_validate(content["asked"]),
        content["rows"],
        content["row_digests"],
        content["scores"],
        content["diagnostics"],
        content["traces"],
        content["provenance"],
        readers,
    )
    vars(model)["version"] = version  # or a recipe field that a later release adds would change it
    return model


# For credband's other packages. As methods, these would be part of the public interface.


def batch_column(model: Model) -> str | None:
    """A row may have this column too, to name its batch."""
    return batch.name if (batch := model._encoder.batch) else None


def locate_columns(model: Model, present: Sequence[str]) -> dict[str, str]:
    """A table's own names for the features, and for the batch if it has that."""
    batch = match([name] if (name := batch_column(model)) else [], present)
    return locate(model.features, present) | batch


def asked_recipe(model: Model) -> Recipe:
    return model._asked


def resolved_recipe(model: Model) -> ResolvedRecipe:
    return model._recipe


def encoder_of(model: Model) -> Encoder:
    return model._encoder


def predict_values(model: Model, values: np.ndarray) -> Prediction:
    """Of rows as `Encoder.values` gives them, perhaps with batches last. It has no warnings."""
    encoder, count = model._encoder, len(model.features)
    inputs, _ = encoder.inputs_of(np.ascontiguousarray(values[:, :count]))
    if encoder.batch:
        batches = values[:, count] if values.shape[1] > count else np.full(len(values), NEW_BATCH)
        inputs = np.column_stack([inputs, batches.astype(np.float32)])
    return Prediction(model._families.posterior, Encoded(inputs, {}))


def stored_values(model: Model) -> np.ndarray:
    """The training rows that its process holds, as values. A network alone holds none."""
    encoder, process = model._encoder, model._families.process
    values = np.empty((len(process.rows) if process else 0, len(encoder.columns)))
    for at, cells in (
        reversed(list(zip(process.columns, process.rows.T, strict=True))) if process else ()
    ):
        if at < len(encoder.inputs) and (line := Input(*encoder.inputs[at])).invertible:
            values[:, int(line.column)] = line.invert(cells)
    return values


def families_of(model: Model) -> Families:
    return model._families


def traces_of(model: Model) -> np.ndarray:
    """Each chain's log density, in blocks of iterations."""
    return model._traces


def revised(model: Model, provenance: Mapping[str, Any], families: Families | None = None) -> Model:
    return replace(model, _provenance=provenance, _families=families or model._families)


def readers_of_sources(*sources: object) -> Readers:
    """Who may read what is made from these paths and models."""
    models = (each._readers for each in sources if isinstance(each, Model))
    return narrowest(readers_of(*sources), *models)


def restricted(model: Model, readers: Readers) -> Model:
    return replace(model, _readers=narrowest(model._readers, readers))


def digests_of(model: Model, rows: Any, observed: Observations) -> np.ndarray:
    inputs = model._encoder.encode(rows).inputs[:, : len(model._encoder.inputs)]
    return digest_rows(inputs, observed.mapped(model._families.posterior.transform.forward).values)


def trained_digests(model: Model) -> np.ndarray:
    return model._row_digests
