"""The model file: one uncompressed joblib dict of plain values and numeric arrays."""

import hashlib
import json
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from credband.errors import ModelFileError
from credband.features.background import background_from_fills
from credband.model.records import UNKNOWN_ORIGIN
from credband.model.runs import Runs
from credband.model.safe_pickle import load_plain
from credband.predictive.transforms import UNBOUNDED
from credband.support.files import Readers, replacing

FORMAT = 3


def write(path: Path, content: Mapping[str, Any], readers: Readers = "everyone") -> None:
    """Save `content` with its format and checksum. An earlier file stays whole until then."""
    import joblib  # slow to import, and only writing needs it

    stored = {**plain(content), "format": FORMAT, "checksum": digest(content)}
    try:
        with replacing(path, readers) as file:
            joblib.dump(stored, file, protocol=4)
    except OSError as error:
        raise ModelFileError(f"Cannot write the model file {path}: {error.strerror}.") from None


def read(path: Path) -> tuple[dict[str, Any], str]:
    """The content that `write` was given, and its digest. Nothing in the file is run."""
    try:
        with path.open("rb") as file:
            if not file.peek(1).startswith(pickle.PROTO):  # before a huge table fills the memory
                raise _not_ours(path, "it is empty, compressed or of another kind")
            stored = load_plain(file.read())
    except OSError as error:
        raise ModelFileError(f"Cannot read the model file {path}: {error.strerror}.") from None
    except pickle.UnpicklingError as error:
        raise _not_ours(path, str(error)) from None
    if not isinstance(stored, dict) or type(stored.get("format")) is not int:
        raise _not_ours(path, "it has no format number")
    version, checksum = stored.pop("format"), stored.pop("checksum", None)
    if version > FORMAT:
        raise ModelFileError(f"{path} has the newer format {version}. Upgrade credband to open it.")
    if version < 1 or not _matches(stored, checksum):
        raise ModelFileError(
            f"{path} is damaged or was altered: its checksum does not match. "
            "Copy or train the model again."
        )
    return stored, checksum


def migrated(content: dict[str, Any]) -> dict[str, Any]:
    """The content of an earlier format, as today's."""
    if "parts" in content:
        return content
    return _from_format_2(content if "process" in content else _from_format_1(content))


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """It held a network alone, with no upper bound, outline of its rows, or provenance."""
    background = background_from_fills(content["encoder"]["inputs"], content["fills"])
    earlier: dict[str, dict[str, Any]] = {
        "recipe": {"family": "network"},
        "encoder": {"clusters": None, "batch": None, "units": {}, "background": background},
        "transform": {"most": UNBOUNDED},
    }
    absent = {"process": None, "calibration": None, "provenance": UNKNOWN_ORIGIN}
    return content | absent | {key: part | content[key] for key, part in earlier.items()}


def _from_format_2(content: dict[str, Any]) -> dict[str, Any]:
    """It held a Gaussian process, or a network at the top level, or both. A network led.

    A calibration had no doubt about its line, and a mixture no bound on its reach.
    """
    recipe, process, parts = content["recipe"], content["process"], []
    weight = process["weight"] if process else 0.0
    if "layout" in content:
        network = {key: content[key] for key in ("layout", "likelihood", "fills", "gaps")}
        network["likelihood"] = network["likelihood"] | {"reach": 1e30}
        network["trends"] = np.empty((0, 4), np.float32)
        sampled = (
            "likelihood",
            "noise",
            "hidden",
            "noise_hidden",
            "method",
            "chains",
            "iterations",
        )
        parts.append(("network", 1 - weight, network, {key: recipe[key] for key in sampled}))
    if process:
        process = process | {"noise_terms": np.empty((0, 2), np.int64)}
        parts.append(("gp", weight, process, {key: recipe[key] for key in ("noise", "iterations")}))
    sure = dict.fromkeys(("pivot", "shift_doubt", "slope_doubt"), 0.0)
    content = content | {"calibration": content["calibration"] and sure | content["calibration"]}
    keys = "family", "weight", "posterior", "settings"
    stored = [dict(zip(keys, part, strict=True)) for part in parts]
    encoder = content["encoder"] | {"target_labels": []}
    absent = dict.fromkeys(("target", "gate", "tail"))
    return content | absent | {"parts": stored, "encoder": encoder, "runs": Runs().to_plain()}


def digest(content: Mapping[str, Any]) -> str:
    """The SHA-256 of `content`, whatever the order of its keys or its arrays' memory layout.

    The provenance stays out, so that equal fits have equal versions.
    """
    counted = {key: value for key, value in content.items() if key != "provenance"}
    text = json.dumps(plain(counted), sort_keys=True, default=_fingerprint)
    return hashlib.sha256(text.encode()).hexdigest()


def _not_ours(path: Path, reason: str) -> ModelFileError:
    return ModelFileError(
        f"{path} is not a credband model file: {reason}. Give a file that `credband train` wrote."
    )


def _matches(content: dict[str, Any], checksum: Any) -> bool:
    try:
        return isinstance(checksum, str) and digest(content) == checksum
    except (TypeError, RecursionError):
        return False


def _fingerprint(array: np.ndarray) -> list[Any]:
    data = array.astype(array.dtype.newbyteorder("<"), copy=False)
    return [data.dtype.str, data.shape, hashlib.sha256(data.tobytes()).hexdigest()]


def plain(value: Any) -> Any:
    """A copy made only of dicts, lists, built-in scalars and numeric arrays."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, Mapping) and all(type(key) is str for key in value):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        return np.asarray(value, value.dtype.newbyteorder("="), order="C").view()
    raise TypeError(f"A model file cannot hold this {type(value).__name__}.")
