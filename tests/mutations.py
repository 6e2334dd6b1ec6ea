"""Damage a model file in seeded ways. Each result must be refused, or be a model that works.

The tests run a short form. For a long one: `python -m tests.mutations COUNT [MODEL]...`
"""

import copy
import io
import json
import sys
import warnings
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import credband
from credband.cli.evaluation import inspect
from credband.errors import ModelFileError
from credband.model import storage
from credband.model.prediction import summarise
from credband.predictive.questions import Questions

NUMBERS = [0, 1, -1, 2, 0.5, 1e-300, 1e-30, 1e6, 1e30, -1e30, 3e38, 1e300, -1e300, np.nan, np.inf]
OTHERS = [None, True, "", "1", "\ud800", "x" * 5000, [], {}, [[]], [1, 2], 2**31, 2**63, 10**400]
VALUES = [*NUMBERS, *OTHERS, np.ones(()), np.ones(3), np.empty((2**40, 0))]
RESHAPES = [
    np.ravel,
    np.transpose,
    np.zeros_like,
    np.ndarray.tolist,
    lambda array: array[None],
    lambda array: array[:0],
    lambda array: array[:1],
    lambda array: array[..., :-1],
    lambda array: array[..., :0],
    lambda array: np.concatenate([array, array]),
    lambda array: array.astype(bool),
    lambda array: array.astype(np.int8),
    lambda array: array.astype(np.float16),
    lambda array: array * 1e6,
    lambda array: array * 1e30,
]


def damage_bytes(source, path, rng):
    data = bytearray(source.read_bytes())
    start, length = rng.integers(len(data)), rng.choice([1, 1, 2, 8, 200])
    other = rng.integers(len(data))
    pieces = [b"", rng.bytes(length), b"\xff" * length, data[other : other + length]]
    piece = _pick(pieces, rng)
    data[start : start + length if not piece or rng.random() < 0.5 else start] = piece
    path.write_bytes(data)
    return f"bytes at {start}"


def damage_content(source, path, rng):
    """The checksum is computed anew, so only the checks on content stand in the way."""
    holder = content = storage.read(source)[0]
    place = [key := _pick(list(holder), rng)]
    while isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.9:
        holder = holder[key]
        place.append(
            key := _pick(list(holder if type(holder) is dict else range(len(holder))), rng)
        )
    value, luck = holder[key], rng.random()
    if luck < 0.05:
        change = "removed"
        del holder[key]
    elif not isinstance(value, np.ndarray) or value.size == 0 or luck < 0.2:
        change = holder[key] = copy.deepcopy(_pick(VALUES, rng))
    elif luck < 0.5:
        change = f"reshape {(which := rng.integers(len(RESHAPES)))}"
        with np.errstate(all="ignore"):
            holder[key] = RESHAPES[which](value)
    else:
        change = tuple(rng.integers(value.shape).tolist()), _pick(NUMBERS, rng)
        with np.errstate(all="ignore"):
            value[change[0]] = np.array(change[1]).astype(value.dtype)
    storage.write(path, content)
    return f"{place}: {change!r:.40}"


def outcome(path):
    """`refused` or `works`. Anything else raises."""
    try:
        with warnings.catch_warnings(action="error"):
            model = credband.load(path)
    except ModelFileError as error:
        assert str(error).startswith(str(path)) and len(str(error).encode()) < 1000
        return "refused"
    about = model.describe()
    json.dumps(about, allow_nan=False, ensure_ascii=False).encode()
    with redirect_stdout(io.StringIO()):
        inspect(path)
    features, example = about["features"], about["example"]
    ends = ({f["name"]: f.get(end, "unseen") for f in features} for end in ("min", "max"))
    sizes = dict.fromkeys(model.encoder.sizes, 9)
    prediction = model.predict([row | sizes for row in (example, dict.fromkeys(example), *ends)])
    assert np.isfinite(summarise(prediction, Questions((0.95,), (0.1,), (1.0,))).table).all(), (
        "not finite"
    )
    return "works"


def run(source, damage, count, folder):
    """How often each outcome came about. A fault is its own outcome, with what caused it."""
    outcomes, path = Counter(), folder / "damaged.joblib"
    for seed in range(count):
        change = damage(source, path, np.random.default_rng(seed))
        try:
            outcomes[outcome(path)] += 1
        except Exception as error:
            outcomes[f"seed {seed}, {change}: {error!r:.100}"] += 1
    return outcomes


def _pick(options, rng):
    return options[rng.integers(len(options))]


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for source in map(Path, sys.argv[2:] or ["tests/formats/1.joblib"]):
            for damage in damage_bytes, damage_content:
                for name, count in run(source, damage, int(sys.argv[1]), Path(folder)).items():
                    print(source.name, damage.__name__, count, name)
