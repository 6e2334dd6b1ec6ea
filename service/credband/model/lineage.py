"""Where a model came from, what it predicts, and whether it can take another's place."""

import hashlib
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from credband.errors import InputError
from credband.features.encoder import label_key
from credband.io.cells import is_frame, match
from credband.model.fitted import FittedModel
from credband.model.records import Provenance
from credband.schemas import ModelWarning

MOST_NAMED = 10
COUNTED_IN_PART = "A true value at the very end of its interval counts only in part."


def provenance_of(table: Any, name: Path | None, parent: FittedModel | None) -> Provenance:
    """`table` is a frame, or a file that can be read again. `name` is what the user called it."""
    if is_frame(table):
        from pandas.util import hash_pandas_object

        frame = table if hasattr(table, "iloc") else table.to_pandas()
        digest = hashlib.sha256(repr(list(frame)).encode())
        for _, cells in frame.items():
            plain = cells.astype(str) if cells.dtype.kind not in "fiubMm" else cells
            digest.update(hash_pandas_object(plain, index=False).to_numpy())
    elif not isinstance(table, Path):
        raise InputError(f"A table is a path or a DataFrame, not a {type(table).__name__}.")
    else:
        with table.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
    return Provenance(
        table=name.name.encode(errors="replace").decode() if name and str(name) != "-" else None,
        table_sha256=digest.hexdigest(),
        trained_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        credband=version("credband"),
        parent=parent.version if parent else None,
    )


def lineage_lines(about: Mapping[str, Any]) -> list[str]:
    """`about` is what `Model.describe` returns."""
    origin, lines = about["provenance"], []
    if origin["trained_at"]:
        table = f"{origin['table'] or 'a table'} (SHA-256 {(origin['table_sha256'] or '')[:12]})"
        parent = f", from version {origin['parent']}" * bool(origin["parent"])
        made = "calibrated" if about["calibration"] else "trained"
        lines.append(
            f"It was {made} on {table} at {origin['trained_at']}, by credband "
            f"{origin['credband']}{parent}."
        )
    if calibration := about["calibration"]:
        levels = calibration["levels"]
        promise = f"a guarantee for intervals of up to {max(levels):.0%}" if levels else None
        lines.append(
            f"Its centre and spread were corrected on {calibration['rows']:,} later rows, with "
            f"{promise or 'no guarantee of coverage'}. Any held-out scores are from before that."
        )
    return lines


def has_mass(model: FittedModel) -> bool:
    """Whether its target is discrete, or has a hurdle at zero."""
    return model.ensemble.has_mass


def is_yes_no(model: FittedModel) -> bool:
    """Its mean is then a chance, and its intervals on 0 and 1 say little."""
    return model.recipe.target_type == "binary" and not model.encoder.sizes


def outcome_names(model: FittedModel) -> tuple[str, ...]:
    """Of a yes/no target's 0 and 1."""
    return model.encoder.target_labels or ("0", "1")


def mean_name(model: FittedModel) -> str:
    """What a figure in the units of `mean` measures."""
    if not is_yes_no(model):
        return model.target
    return f"P({model.target} = {outcome_names(model)[1]})"


def baseline_name(scores: Mapping[str, Any]) -> str:
    """What `ridge_rmse` and `ridge_crps` are of."""
    return scores.get("baseline", "ridge regression")


def target_line(model: FittedModel) -> str:
    """The target's type, and what `mean` then is."""
    kind, size = model.recipe.target_type, next(iter(model.encoder.sizes), None)
    if is_yes_no(model):
        word = repr(model.encoder.target_labels[1]) if model.encoder.target_labels else "1"
        what, mean = "binary (yes/no)", f"the chance of {word}"
    elif kind == "binary":
        what, mean = f"binary (k of n, with n in {size!r})", "the expected k"
    elif kind == "count":
        what, mean = "a count", "the expected count" + f", in proportion to {size!r}" * bool(size)
    elif kind == "ordinal":
        values = list(model.predict_values(model.encoder.example_values[None]).probabilities[0])
        what = f"ordinal ({len(values)} values, from {values[0]:g} to {values[-1]:g})"
        mean = "their average, weighted by their chances"
    elif model.ensemble.gate:
        what, mean = "continuous, with exact zeros", "the expected value, zeros included"
    else:
        what, mean = "continuous", "the expected value"
    return f"The target is {what}: the mean is {mean}."


def schema_changes(old: FittedModel, new: FittedModel) -> Iterator[ModelWarning]:
    """Why a program that calls `old` may break, or be misled, once `new` answers instead."""
    if not match([new.target], [old.target]):
        yield _change(f"predicts {new.target!r}, where the old one predicts {old.target!r}")
    yield from map(_change, _target_changes(old, new))
    known, before, after = (
        match(new.features, old.features),
        *(m.encoder.kinds for m in (old, new)),
    )
    if added := [name for name in new.features if name not in known]:
        yield _change(f"needs {_listed(added)}, which callers of the old one do not send")
    elif list(known.values()) != old.features:
        yield _change(
            "takes other positions in a row that is sent as an array. Keyed rows still work"
        )
    if changed := [name for name, earlier in known.items() if after[name] != before[earlier]]:
        yield _change(f"reads {_listed(changed)} as another kind of column")


def _target_changes(old: FittedModel, new: FittedModel) -> Iterator[str]:
    was, now = old.recipe.target_type, new.recipe.target_type
    if was != now:
        yield f"has the target type {now}, where the old one has {was}"
    before, after = (outcome_names(each)[1] for each in (old, new))
    if was == now and label_key(before, boolean=True) != label_key(after, boolean=True):
        yield f"counts {after!r} as 1, where the old one counts {before!r}"
    ours, theirs = new.encoder.sizes, old.encoder.sizes
    same_column = match(list(ours), list(theirs))
    if {same_column.get(name): role for name, role in ours.items()} != theirs:
        yield f"has {_size_of(new)}, where the old one has {_size_of(old)}"


def _size_of(model: FittedModel) -> str:
    roles = (f"{name!r} as its {role}" for name, role in model.encoder.sizes.items())
    return next(roles, "no exposure or trials")


def _change(what: str) -> ModelWarning:
    return ModelWarning(code="schema_change", message=f"The new model {what}.")


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:MOST_NAMED])) + " and more" * (len(names) > MOST_NAMED)
