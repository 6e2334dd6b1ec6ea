"""Read a training table, and decide what each column is for."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.features.encoder import label_key
from credband.features.fit import learns_from_gaps
from credband.features.inputs import SIZES
from credband.io.cells import find, find_all
from credband.io.frames import parse_measured
from credband.io.grid import ROW_NAMES
from credband.io.notation import READERS, Kind
from credband.io.parser import ColumnFormat, Parser
from credband.io.table import open_table
from credband.io.targets import Roles
from credband.io.two_words import TwoWords
from credband.observations import Observations
from credband.recipe import Recipe

ADVICE = (
    "Correct it, or say that it means no value with --missing. For a feature, --categorical reads "
    "the column as labels, and --drop leaves it out. --skip leaves lines out. "
    "In the target, --failed names the words for a run that gave no result."
)
# These match a whole name, as `words_of` gives it.
ID_NAME = re.compile(
    r"(?:.* )?(?:id|uuid|guid)|pid|key|index|no|nr|row ?names?|unnamed(?: \d+)?|"
    r"(?:row|run|std|standard|order|sample|specimen|record|serial|case|obs|observation|trial|test)"
    r" ?(?:id|no|nr|number|index|order)?"
)
DESIGN_NAME = re.compile(r"(?:pt|point) ?type|cent(?:er|re) ?(?:pt|point)")
PERCENTAGE = re.compile(r"%|\b(per ?cent\w*|pct|purity|conversion|fraction)\b", re.I)
WITH_UNIT = re.compile(r"[-+<>~]? ?[\d.,]+ ?\D{1,8}")
ROLES = {"censored": "it marks the limits", "sigma": "the known error", "weight": "the weight"}
ROLES |= {"event": "it marks the failures that were seen"}
FEWEST_DISTINCT = 20  # fewer values prove nothing by being all different


class Survey(NamedTuple):
    """What holds for the whole table, and so for every part that is fitted."""

    target: str
    group: str | None
    order_by: str | None
    observed: Observations
    features: dict[str, Kind]
    aside: dict[str, str]
    """The reason, for each column that is not used."""
    unused: list[str]
    """Those of them that have no role, and that nobody asked to leave out."""
    conventions: dict[str, ColumnFormat]
    headless_names: tuple[str, ...]
    """All columns, if the file had no header."""
    notes: list[str]
    sizes: dict[str, str]
    """By name, the role of any feature that is the exposure or the trials."""
    target_labels: tuple[str, ...]
    directions: dict[str, int]
    """By feature: 1 if the mean never falls along it, and -1 if it never rises."""
    failed: pd.DataFrame
    """The runs that gave no result."""
    blank: pd.DataFrame
    """Some of the rows whose target is empty."""


def survey_table(source: Any, recipe: Recipe) -> tuple[pd.DataFrame, Survey]:
    """The frame has the rows with a target, as values."""
    known = [recipe.target, *recipe.drop, *recipe.categorical, *recipe.columns]
    with open_table(source, recipe, known, bounded=True) as table:
        present = table.names
        target = find(recipe.target, present, "to predict")
        group = recipe.group and find(recipe.group, present, "for group")
        order_by = recipe.order_by and find(recipe.order_by, present, "for order_by")
        roles = Roles.required(target, recipe, present)
        sizes = _sizes(recipe, present, {target, group, *roles.qualifiers})
        dropped = find_all(recipe.drop, present, "to drop") - {target, *sizes}
        categorical = find_all(recipe.categorical, present, "to read as labels") - {target, *sizes}
        kept = find_all(recipe.keep, present, "to keep") | categorical
        directions = _directions(recipe, present)
        kept |= directions.keys()
        names = {name: name for name in present if name not in dropped - {group, order_by}}
        given: dict[str, Kind] = dict.fromkeys(names.keys() & {*categorical, group}, "label")
        given |= dict.fromkeys(sizes, "number")
        parser = Parser(recipe, table.separator, advice=ADVICE, sizes=sizes)
        doubts: list[str] = []
        words = TwoWords((), recipe.success)
        (frame, observed, kinds, left_out, labels, failed, blank), counts = parse_measured(
            table, target, roles, names, given, parser, words, recipe.failed, doubts.append
        )

    notes, measured = [*table.notes(), *doubts], len(frame)
    if len(failed):  # they count in what each column is for
        notes.append(f"{len(failed):,} run(s) failed, so the model also learns where runs fail.")
        frame = pd.concat([frame, failed])
    if empty := left_out - len(failed):
        word = recipe.failed[0] if recipe.failed and not labels else None
        hint = f" For a run that gave no result, write {word!r}." if word else ""
        notes.append(f"Left out {empty:,} row(s) with no {target!r}.{hint}")
    notes += [f"In {name!r}, 12% is read as 0.12." for name in kinds if name in parser.percentages]
    notes += [f"{name!r} is read as numbers in {unit}." for name, unit in parser.units.items()]
    notes += _target_notes(target, observed, recipe, target in parser.percentages)
    for name, seen in counts.items():
        are_names = len(seen) == len(frame) > FEWEST_DISTINCT and name not in {*kept, group}
        if name not in categorical and not are_names and (usual := _usual_spellings(seen)):
            rare = next(label for label in usual if usual[label] != label)
            notes.append(f"In {name!r}, {usual[rare]!r} and {rare!r} are read as one label.")
            frame[name] = frame[name].map(usual).astype(object)
            counts[name] = seen.groupby(usual, sort=False).sum()
        kinds[name] = "boolean" if _is_boolean(counts[name].index) else "label"
    aside = {name: "dropped" for name in present if name in dropped}
    aside |= dict.fromkeys({ROW_NAMES} & {*present} - kept - {target}, "the rows' names")
    aside |= {group: "the group"} if group else {}
    aside |= {name: ROLES[role] for name, role in roles.qualifiers.items()}
    candidates = [name for name in present if name not in {*aside, target, *sizes}]
    for name in candidates:
        trusted = name in kept or name in parser.units or name == order_by or len(candidates) == 1
        if name not in kinds:
            aside[name] = "empty"
        elif reason := _useless(frame[name], kinds[name], counts.get(name), trusted):
            aside[name] = reason
    features = {name: kinds[name] for name in candidates if name not in aside}
    notes += parser.limit_notes(features)
    for name in features:
        if kinds[name] == "label" and name not in categorical and _has_units(counts[name]):
            example = counts[name].index[0]
            notes.append(
                f"Warning: {name!r} is read as labels, such as {example!r}. "
                "To use it as a number, give all its cells one unit, or none."
            )
    if not features:
        reasons = "".join(f" {name!r}: {reason}." for name, reason in list(aside.items())[:10])
        raise InputError(f"No column is left to predict {target!r} from.{reasons}")
    features = {name: kinds[name] for name in present if name in features or name in sizes}
    for name in directions:
        if features.get(name) not in READERS or name in sizes:
            raise InputError(
                f"Only a feature of numbers, dates or times can have a direction, and {name!r} is "
                "none. Give it as numbers, or leave it out of --increasing and --decreasing."
            )
    conventions = {name: parser.column_format(name, kind) for name, kind in kinds.items()}
    headless = () if table.has_header else tuple(present)
    unused = [name for name in candidates if name in aside]
    survey = Survey(
        target=target,
        group=group,
        order_by=order_by,
        observed=observed,
        features=features,
        aside=aside,
        unused=unused,
        conventions=conventions,
        headless_names=headless,
        notes=notes,
        sizes=sizes,
        target_labels=labels,
        directions=directions,
        failed=frame.iloc[measured:],
        blank=blank,
    )
    return frame.iloc[:measured], survey


def _directions(recipe: Recipe, present: list[str]) -> dict[str, int]:
    rising = find_all(recipe.increasing, present, "for increasing")
    falling = find_all(recipe.decreasing, present, "for decreasing")
    if both := rising & falling:
        raise InputError(
            f"{min(both)!r} is both increasing and decreasing. Give one, or --drop it."
        )
    return {name: 1 if name in rising else -1 for name in present if name in rising | falling}


def _sizes(recipe: Recipe, present: list[str], taken: set[str | None]) -> dict[str, str]:
    if recipe.stated_type == "auto":
        return {}
    named = {role: name for role in SIZES if (name := getattr(recipe, role))}
    sizes = {find(name, present, f"for {role}"): role for role, name in named.items()}
    if sizes.keys() & taken:
        raise InputError(f"--{next(iter(named))} needs a column of its own.")
    return sizes


def _target_notes(
    target: str, observed: Observations, recipe: Recipe, in_percent: bool
) -> Iterator[str]:
    y, side, weight = observed.values, observed.censoring, observed.weight.mean()
    if in_percent and recipe.bounds and recipe.bounds[1] == 100:
        raise InputError(f"In {target!r}, 96% is read as 0.96. So give its bounds as in 0,1.")
    if side.any():
        yield (
            f"{np.sum(side != 0):,} of the {len(y):,} targets are limits: the true value is lower "
            f"in {np.sum(side < 0):,} rows, and higher in {np.sum(side > 0):,}."
        )
    if not 0.5 <= weight <= 2:
        yield (
            f"By its weight, an average row counts as {weight:.3g} rows. "
            "If the weights are only relative, divide them by that."
        )
    whole = 1 if in_percent or y.max() <= 1 else 100
    named = in_percent or PERCENTAGE.search(target.replace("_", " "))
    is_open = not (recipe.bounds or recipe.trials or recipe.exposure or np.isin(y, (0, 1)).all())
    if is_open and 0 <= y.min() < y.max() <= whole and (named or y.max() >= 0.95 * whole):
        yield f"If {target!r} cannot leave the range 0 to {whole}, give --bounds 0,{whole}."


def _usual_spellings(counts: pd.Series) -> dict[str, str]:
    """For each label, its commonest spelling. Nothing, if no two are spellings of one."""
    commonest: dict[str, str] = {}
    for label in counts.sort_values(ascending=False, kind="stable").index:
        commonest.setdefault(label_key(label), label)
    if len(commonest) == len(counts):
        return {}
    return {label: commonest[label_key(label)] for label in counts.index}


def _is_boolean(labels: pd.Index) -> bool:
    return len(labels) == 2 and {label_key(text, True) for text in labels} == {"true", "false"}


def _useless(column: pd.Series, kind: Kind, counts: pd.Series | None, trusted: bool) -> str | None:
    """`counts` are of a column's labels."""
    filled = column.count() if counts is None else counts.sum()
    if not filled:
        return "empty"
    constant = column.min() == column.max() if counts is None else len(counts) == 1
    if constant and not learns_from_gaps(len(column) - filled, len(column)):
        return "constant"
    if trusted:
        return None
    if counts is not None and kind == "label" and _is_free_text(counts):
        if _has_units(counts):
            return f"text such as {counts.idxmax()!r}; its units differ"
        return "an identifier" if counts.max() == 1 else f"free text ({len(counts):,} values)"
    if kind == "number" and _is_identifier(str(column.name), column.dropna().to_numpy()):
        return "an identifier"
    if DESIGN_NAME.fullmatch(words_of(str(column.name))):
        return "a design's bookkeeping"
    return None


def _has_units(counts: pd.Series) -> bool:
    labels = counts.index[:FEWEST_DISTINCT]
    return len(labels) > 3 and all(WITH_UNIT.fullmatch(text) for text in labels)


def _is_free_text(counts: pd.Series) -> bool:
    """Whether most rows have a value of their own. Any that recurs can be learned from.

    A few runs may draw most of their labels just once from a short list, so there it takes all.
    """
    once, rows = counts.eq(1).sum(), counts.sum()
    return once == rows or (once > rows / 2 and len(counts) > FEWEST_DISTINCT)


def _is_identifier(name: str, values: np.ndarray) -> bool:
    """Counting upward is not enough: a dose may, too."""
    named = name.strip() == "#" or ID_NAME.fullmatch(words_of(name))
    return bool(
        named and (values == values.round()).all() and len(np.unique(values)) == len(values)
    )


def words_of(name: str) -> str:
    """`StdOrder`, `std_order` and `Std. order` are all `std order`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100]).lower()))
