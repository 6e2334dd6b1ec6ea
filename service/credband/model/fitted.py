"""A fitted model: the encoder that turns rows into numbers, and its posterior."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any, Self

import numpy as np

from credband.errors import CredbandError, ModelFileError
from credband.features.encoder import Encoder
from credband.io.cells import index_of
from credband.model import records, storage
from credband.model.ensemble import Ensemble
from credband.model.prediction import Prediction, moments_of_draws
from credband.model.redaction import redacted
from credband.model.row_digests import digest_rows
from credband.model.runs import Runs
from credband.observations import Observations
from credband.recipe import Recipe, ResolvedRecipe
from credband.support.files import Readers, narrowest, readers_of, user_path

VERSION_LENGTH = 12


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    """All that a model file holds. Users get it as `credband.Model`."""

    encoder: Encoder
    ensemble: Ensemble
    recipe: ResolvedRecipe
    asked: Recipe
    """Before defaults filled it in: new rows may call for other defaults."""
    rows: int
    """How many rows it was fitted on."""
    row_digests: np.ndarray
    scores: dict[str, Any] | None = None
    """Scores on held-out rows, with `ridge_rmse` and `ridge_crps`; None without a holdout."""
    diagnostics: dict[str, Any] = field(default_factory=dict)
    """How the sampling went, and `warnings`: reasons to trust the model less."""
    traces: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    """Each chain's log density, in blocks of iterations."""
    provenance: Mapping[str, Any] = field(default_factory=lambda: records.UNKNOWN_ORIGIN)
    runs: Runs = field(default_factory=Runs)
    readers: Readers = "everyone"
    """Of the files that it was made from."""

    @property
    def target(self) -> str:
        """The name of the predicted column."""
        return self.recipe.target

    @property
    def features(self) -> list[str]:
        """The columns that a row needs, in the order that an array must follow."""
        return list(self.encoder.names)

    @property
    def draws(self) -> np.ndarray:
        """The posterior sample of the heaviest part: chains x draws per chain x parameters."""
        return self.ensemble.lead.posterior.draws

    @cached_property
    def version(self) -> str:
        """A digest of the model's content."""
        return storage.digest(self._content())[:VERSION_LENGTH]

    def predict(self, rows: Any) -> Prediction:
        """The predictive distribution of each row.

        `rows` is a DataFrame, a list of dicts, or a 2-D array in the order of `features`.
        """
        index = index_of(rows)
        return Prediction(
            self.ensemble.posterior, self.runs.warned(self.encoder.encode(rows)), index
        )

    def predict_values(self, values: np.ndarray) -> Prediction:
        """Of rows as `Encoder.values` gives them, perhaps with batches last. It has no warnings."""
        return Prediction(self.ensemble.posterior, self.encoder.encode_values(values))

    def digests_of(self, rows: Any, observed: Observations) -> np.ndarray:
        """To hold against `row_digests`."""
        inputs = self.encoder.encode(rows).inputs[:, : len(self.encoder.inputs)]
        return digest_rows(inputs, self.ensemble.transform.forward(observed.values))

    def restricted(self, readers: Readers) -> Self:
        return replace(self, readers=narrowest(self.readers, readers))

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
            means, variances = moments_of_draws(self.predict(rows))[..., self.ensemble.by_chain()]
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
        (chains, draws, parameters), later = self.draws.shape, self.ensemble.calibration
        return {
            "version": self.version,
            "target": self.target,
            **({"target_labels": list(labels)} if (labels := self.encoder.target_labels) else {}),
            "features": self.encoder.describe(),
            "example": self.encoder.example(),
            "totals": [{"parts": list(parts), "total": total} for parts, total in self.runs.totals],
            "rows": self.rows,
            "posterior": {"chains": chains, "draws": chains * draws, "parameters": parameters},
            "family": self._family(),
            "recipe": self.recipe.model_dump(mode="json"),
            "scores": self.scores,
            "diagnostics": redacted(self.diagnostics),
            "calibration": later and {"rows": later.rows, "levels": list(later.levels)},
            "provenance": dict(self.provenance),
        }

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, which is no more readable than the files that it was made from.

        A file already there stays whole until the new one is complete.
        """
        storage.write(user_path(path), self._content(), self.readers)

    def __reduce__(self) -> tuple[Any, ...]:
        """As its file's content: what predicting has cached is laid out for this CPU alone."""
        return self._restore, (storage.plain(self._content()), self.version, self.readers)

    def __repr__(self) -> str:
        scores, scale = self.scores, f"transform {self.recipe.transform}"
        scale = f"target_type {self.recipe.target_type}" if self.ensemble.target else scale
        lines = [
            f"credband.Model {self.version}: predicts {self.target!r} from "
            f"{textwrap.shorten(', '.join(self.features), 200, placeholder=' ...')}",
            f"  fitted on {self.rows:,} rows, with {scale}",
            f"  {self._family()['summary']}",
        ]
        if later := self.ensemble.calibration:
            lines.append(f"  calibrated on {later.rows:,} later rows")
        elif scores:
            lines.append(
                f"  on {scores['rows']:,} held-out rows: RMSE {scores['rmse']:.4g} "
                f"({scores.get('baseline', 'ridge')} {scores['ridge_rmse']:.4g}), "
                f"95% intervals held {scores['coverage']['0.95']:.0%}"
            )
        warnings = self.diagnostics.get("warnings", [])
        return "\n".join(lines + [f"  warning: {each['message']}" for each in warnings])

    def _family(self) -> dict[str, Any]:
        about = self.ensemble.describe(self.encoder)
        if success := self.runs.success:
            about["summary"] += " A yes/no model gives the chance that a run has a result."
            about["stored_rows"] = max(about["stored_rows"], len(success.stored_rows(self.encoder)))
        return about

    def _content(self) -> dict[str, Any]:
        return {
            **self.ensemble.to_plain(),
            "encoder": self.encoder.to_plain(),
            "recipe": self.recipe.model_dump(mode="json"),
            "asked": self.asked.model_dump(mode="json", exclude_defaults=True),
            "rows": self.rows,
            "scores": self.scores,
            "diagnostics": self.diagnostics,
            "traces": self.traces,
            "row_digests": self.row_digests,
            "runs": self.runs.to_plain(),
            "provenance": self.provenance,
        }

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> Self:
        content, checksum = storage.read(user_path(path))
        try:
            content = storage.migrated(content)
            records.check_content(content)
            model = cls._restore(content, checksum[:VERSION_LENGTH], readers_of(path))
            records.require_json(model.describe())
        except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
            fault = records.explain_fault(error)
            raise ModelFileError(f"{path} is damaged ({fault}). Train the model again.") from None
        return model

    @classmethod
    def _restore(cls, content: dict[str, Any], version: str, readers: Readers) -> Self:
        distinct = content["rows"] - content["diagnostics"].get("copies", 0)
        encoder = Encoder.from_plain(content["encoder"], distinct)
        recorded = ("rows", "row_digests", "scores", "diagnostics", "traces", "provenance")
        model = cls(
            encoder,
            Ensemble.from_plain(content, encoder),
            ResolvedRecipe.model_validate(content["recipe"]),
            Recipe.model_validate(content["asked"]),
            **{name: content[name] for name in recorded},
            runs=Runs.from_plain(content["runs"], encoder),
            readers=readers,
        )
        # The file's own, or a recipe field that a later release adds would change it.
        vars(model)["version"] = version
        return model


def readers_of_sources(*sources: object) -> Readers:
    """Who may read what is made from these paths and models."""
    models = (each.readers for each in sources if isinstance(each, FittedModel))
    return narrowest(readers_of(*sources), *models)
