"""Where a model came from, and whether it can take another's place."""

import hashlib
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from credband.errors import InputError
from credband.io.cells import is_frame, match
from credband.model.fitted import FittedModel
from credband.model.records import Provenance
from credband.schemas import ModelWarning

MOST_NAMED = 10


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
        lines.append(
            f"Its centre and spread were corrected on {calibration['rows']:,} later rows, with a "
            f"guarantee for intervals of up to {max(calibration['levels'], default=0):.0%}. Any "
            "held-out scores are from before that."
        )
    return lines


def schema_changes(old: FittedModel, new: FittedModel) -> Iterator[ModelWarning]:
    """Why a program that calls `old` may break, or be misled, once `new` answers instead."""
    if not match([new.target], [old.target]):
        yield _change(f"predicts {new.target!r}, where the old one predicts {old.target!r}")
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


def _change(what: str) -> ModelWarning:
    return ModelWarning(code="schema_change", message=f"The new model {what}.")


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:MOST_NAMED])) + " and more" * (len(names) > MOST_NAMED)
