"""Read a table for a model that exists, in that model's terms."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd

from credband.errors import InputError
from credband.io.cells import find, match, suggestion
from credband.io.frames import Measured, in_zones, parse_measured, parse_part
from credband.io.grid import Reject, refuse_line
from credband.io.notation import Kind
from credband.io.table import Table, columns_of, open_table
from credband.io.targets import Roles
from credband.io.two_words import TwoWords
from credband.model.fitted import FittedModel
from credband.model.lineage import is_yes_no
from credband.recipe import Reading, Recipe
from credband.support.limits import require_at_most

MOST_INVERTED = 100_000  # rows


def read_parts(
    model: FittedModel,
    source: Any,
    reading: Reading,
    constants: Mapping[str, str | None] = {},
    note: Callable[[str], None] = lambda text: None,
    reject: Reject = refuse_line,
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each part of the table as it was given, and its features as values.

    `constants` stand in for columns that the table lacks. `note` hears of lines that were no rows.
    """
    encoder = model.encoder
    with open_for(model, source, reading, reject=reject) as table:
        added = {key: cell for key, cell in constants.items() if key not in table.names}
        names, kinds = _wanted(model, [*table.names, *added])
        parser = encoder.parser(reading, table.separator)
        for part in table.parts:
            whole = part.copy(deep=False)
            for key, cell in added.items():
                whole[key] = pd.Series(cell, part.index, object)
            try:
                values = parse_part(whole, names, kinds, parser, table.is_laid_out)
            except InputError:
                if reject is refuse_line:
                    raise
                faults = parser.faults(columns_of(whole, names), kinds)
                for at, reason in faults.items():
                    reject((int(part.index[at]), part.iloc[at].tolist()), reason)
                part, whole = (each.drop(each.index[list(faults)]) for each in (part, whole))
                if not len(part):
                    continue
                values = parse_part(whole, names, kinds, parser, table.is_laid_out)
            yield part, in_zones(values, parser)
        for text in (*table.notes(), *parser.limit_notes(kinds)):
            note(text)


def read_measured(
    model: FittedModel, source: Any, reading: Reading, more: Sequence[str] = ()
) -> Measured:
    """The features, the target and any `more` columns, in the rows that have a target."""
    encoder = model.encoder
    with open_for(model, source, reading, bounded=True) as table:
        names, kinds = _wanted(model, table.names)
        target = find(model.target, table.names, "with the true values")
        others = (find(name, table.names, "to split by") for name in more)
        names |= {name: name for name in others if name not in (*names.values(), target)}
        roles = Roles.optional(target, model.recipe, table.names)
        parser = encoder.parser(reading, table.separator)
        words = TwoWords(labels_of(model))
        measured, _ = parse_measured(
            table, model.target, roles, names, kinds, parser, words, model.recipe.failed
        )
    if measured.target_labels and not words.expected:
        raise InputError(
            f"The target {model.target!r} holds words, and this model predicts numbers."
        )
    return measured


def feature_to_solve(model: FittedModel, name: str) -> str:
    """The model's own spelling of it."""
    if found := match([name], model.features):
        return found[name]
    hint = suggestion(name, model.features) or f" It has {', '.join(model.features)[:500]}."
    raise InputError(f"The model has no feature {name!r:.100} to solve for.{hint}", ("feature",))


def read_to_invert(
    model: FittedModel,
    source: Any,
    reading: Reading,
    feature: str,
    of_mean: bool,
    note: Callable[[str], None],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table as it was given, and those of its rows that have a target, as `invert` takes them.

    The `feature` is not read. A mean is a number, even where a measurement is one of two words.
    """
    with open_for(model, source, reading) as table:
        absent = [] if match([feature], table.names) else [feature]
        names, kinds = _wanted(model, [*table.names, *absent])
        del names[feature], kinds[feature]
        target = find(model.target, table.names, "with the values to explain or reach")
        roles = Roles.optional(target, model.recipe, table.names)._replace(weight=None)
        if of_mean:  # the other roles describe a measurement
            roles = Roles(target)
        parts = []
        for part in table.parts:
            parts.append(part)
            require_at_most(
                sum(map(len, parts)), MOST_INVERTED, "rows to invert", "Split the table."
            )
        parser = model.encoder.parser(reading, table.separator)
        words = TwoWords(() if of_mean else labels_of(model))
        again = table._replace(parts=iter(parts))
        measured, _ = parse_measured(
            again, model.target, roles, names, kinds, parser, words, model.recipe.failed
        )
        for text in (*table.notes(), *parser.limit_notes(kinds)):
            note(text)
    if measured.target_labels and not words.expected:
        raise InputError(f"The target {model.target!r} holds words. Give numbers.")
    plain = {model.target: _plain_targets(measured)}
    if roles.sigma:
        plain[str(model.recipe.sigma)] = measured.observed.sigma.tolist()
    return pd.concat(parts), measured.frame[list(names)].assign(**plain)


def _plain_targets(measured: Measured) -> list[Any]:
    """Free of the file's conventions. With its exponent, a limit can be read in only one way."""
    values, sides = measured.observed.values.tolist(), measured.observed.censoring.tolist()
    if labels := measured.target_labels:
        return [labels[int(value)] for value in values]
    return [
        f"{'>' if side > 0 else '<'}{value:.17e}" if side else value
        for value, side in zip(values, sides, strict=True)
    ]


def labels_of(model: FittedModel) -> tuple[str, ...]:
    """The two that a yes/no target has, even if it was given as numbers."""
    return model.encoder.target_labels or (("0", "1") if is_yes_no(model) else ())


def _wanted(model: FittedModel, present: list[str]) -> tuple[dict[str, str], dict[str, Kind]]:
    """The table's names for the features and any batch, and their kinds."""
    names = model.encoder.locate(present)
    return names, {name: model.encoder.kinds.get(name, "label") for name in names}


@contextmanager
def open_for(
    model: FittedModel,
    source: Any,
    reading: Reading,
    bounded: bool = False,
    reject: Reject = refuse_line,
) -> Iterator[Table]:
    reading = reading.model_copy(update={"missing": (*model.encoder.missing, *reading.missing)})
    with open_table(source, reading, [*model.features, model.target], bounded, reject) as table:
        if table.has_header or reading.columns:
            yield table
        else:
            names = _as_in_training(len(table.names), model.recipe)
            yield table._replace(
                names=names, parts=(p.set_axis(names, axis=1) for p in table.parts)
            )


def _as_in_training(width: int, trained: Recipe) -> list[str]:
    """The columns of a training file that had no header either, with or without the target."""
    for names in list(trained.columns), [n for n in trained.columns if n != trained.target]:
        if len(names) == width:
            return names
    raise InputError(
        f"The table has no header with the model's columns. Add one, or name its {width} columns "
        "with --columns."
    )
