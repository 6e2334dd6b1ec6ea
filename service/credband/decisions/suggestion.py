"""What to measure next: a varied batch, from a table of candidates or from a space."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from credband.batch import require_new
from credband.decisions.goal import Goal, by_target, joined
from credband.decisions.picking import Picker
from credband.decisions.space import Space, distinct
from credband.errors import InputError
from credband.model.fitted import FittedModel
from credband.problem import SearchProblem, SpaceSource, gather_problem
from credband.recipe import Reading
from credband.support.limits import require_at_most, require_whole
from credband.support.progress import Report, within

GOALS = {"learn": None, "maximise": "maximise", "minimise": "minimise"}
GOALS |= {"maximize": "maximise", "minimize": "minimise"}
SHORTLIST = 10_000  # the most candidates whose draws are held at once
MOST_SUGGESTIONS = 1000
SAMPLED = 1024  # on the constraints' edges, and as many again inside them
ZOOMS = (0.2, 0.07, 0.02)  # of each range: how far from the best places each round looks
APART = 0.05  # of a range: closer picks would be replicates in all but name
FOLLOWED, NEARBY = 12, 512  # those places, and the new ones of a round


class Batch(NamedTuple):
    """What `suggest` is asked, beside its problem."""

    size: int
    goal: str | None
    candidates: Any
    pending: Any
    reading: Reading
    seed: int
    prefix: str


def suggest(
    model: FittedModel | Sequence[FittedModel],
    candidates: Any = None,
    count: int = 1,
    goal: str | None = None,
    *,
    maximise: str | Sequence[str] | None = None,
    minimise: str | Sequence[str] | None = None,
    match: str | Mapping[str, float] | None = None,
    require: str | Iterable[str] | None = None,
    pending: Any = None,
    vary: Mapping[str, Any] | None = None,
    fix: Mapping[str, Any] | None = None,
    where: str | Iterable[str] | None = None,
    space: SpaceSource = None,
    seed: int = 0,
    prefix: str = "",
    **reading: Any,
) -> pd.DataFrame:
    """The `count` rows that are most worth measuring, best first, with their predictions.

    It takes one model or several, and the objectives, requirements and space that `optimise` takes.
    With none of those, or with `goal="learn"`, it picks the rows that teach most. The goals
    "maximise" and "minimise" are of a lone model's target.

    The rows come from `candidates` (a path or a DataFrame), and keep its index or its line numbers.
    With no candidates they come from the space. `pending` has rows that are being measured already.

    >>> suggest(model, count=8, maximise="strength", fix={"age": 28})  # doctest: +SKIP
    """
    wanted = {"maximise": maximise, "minimise": minimise, "match": match, "require": require}
    problem = gather_problem(space, wanted | {"vary": vary, "fix": fix, "where": where})
    require_one_goal(goal, SearchProblem.checked(wanted))
    batch = Batch(count, goal, candidates, pending, Reading.checked(reading), seed, prefix)
    return next_rows(model, problem, batch, lambda done: None)


def require_one_goal(shorthand: str | None, beside: SearchProblem) -> None:
    """A shorthand may override a space file's goal, but not what is given `beside` it."""
    if shorthand is not None and beside.objectives:
        raise InputError("Give either --goal or an objective such as --maximise NAME.")
    if shorthand == "learn" and beside.require:
        raise InputError("--goal learn takes no --require. Leave out one of them.")


def next_rows(models: Any, problem: SearchProblem, batch: Batch, report: Report) -> pd.DataFrame:
    count, shorthand, candidates, pending, reading, seed, prefix = batch
    fitted = by_target(models)
    require_whole(count, "count", 1)
    require_whole(seed, "seed", 0)
    require_at_most(count, MOST_SUGGESTIONS, "suggestions", "Measure some, retrain and ask again.")
    problem = _with_goal(problem, shorthand, list(fitted))
    space = Space(list(fitted.values()), problem, keep_totals=candidates is None)
    goal, rng = Goal(problem, space, fitted), np.random.default_rng(seed)
    waiting = space.pending(pending, reading.model_copy(update={"skip": ()}))
    if candidates is None:
        sample = [space.points(space.sample(SAMPLED, rng), stir) for stir in (None, rng)]
        picker = Picker(goal, points := space.feasible(np.vstack(sample)), waiting)
        points = _search(picker, space, points, count, rng, report)
        given = values = space.rows(points)
    else:
        picker, given, values = _shortlist(goal, candidates, reading, waiting, report)
        order = rng.permutation(len(given))  # so that a sorted table breaks no ties
        points = space.from_frame(values)[order]
        picks = picker.pick(picker.look_at(points, report), count, report)
        points, given, values = points[picks], given.iloc[order[picks]], values.iloc[order[picks]]
    answers = _answers(goal, points, values, picker.was_tried(points)).add_prefix(prefix)
    require_new(list(answers), given)
    table = pd.concat([given, answers.set_axis(given.index)], axis=1)
    table.attrs["notes"] = space.notes if candidates is None else []
    return (
        table.set_axis(candidates.index[table.index - 1]) if hasattr(candidates, "iloc") else table
    )


def _with_goal(problem: SearchProblem, shorthand: str | None, targets: list[str]) -> SearchProblem:
    if shorthand is None:
        return problem
    if not isinstance(shorthand, str) or shorthand not in GOALS:
        raise InputError(f"The goal is learn, maximise or minimise, not {shorthand!r:.100}.")
    if not (way := GOALS[shorthand]):
        return problem.without_objectives().model_copy(update={"require": ()})
    if len(targets) > 1:
        raise InputError(f"With several models, name the target, as in --{way} {targets[0]}.")
    return problem.overlaid(SearchProblem.checked({way: targets}))


def _search(
    picker: Picker,
    space: Space,
    points: np.ndarray,
    count: int,
    rng: np.random.Generator,
    report: Report,
) -> np.ndarray:
    """Among a sample of the space, and with a goal ever closer around the leading picks."""
    pool = picker.look_at(points, within(report, 0, 0.4))
    for zoom in ZOOMS if picker.goal.is_stated else ():
        followed = min(count + 2, FOLLOWED, len(pool.points))
        leading = picker.pick(pool, followed, within(report, 0.5, 0.5), APART)
        centres = space.places(np.vstack([pool.points[leading], picker.measured[:2]]))
        places = np.resize(centres, (NEARBY, centres.shape[1]))
        nearby = space.points((places + zoom * rng.normal(size=places.shape)).clip(0, 1))
        nearby = nearby[space.constraints.violation(nearby) == 0]
        if len(new := distinct(np.vstack([pool.points, nearby]))[len(pool.points) :]):
            pool = pool.joined(picker.look_at(new, within(report, 0.5, 0.5)))
    return pool.points[picker.pick(pool, count, within(report, 0.6, 1), APART)]


def _shortlist(
    goal: Goal, candidates: Any, reading: Reading, pending: np.ndarray, report: Report
) -> tuple[Picker, pd.DataFrame, pd.DataFrame]:
    """The most promising candidates within the space, as they were given and as values."""
    space, picker, given, values, promise = goal.space, None, None, None, None
    for part, parsed in space.read(candidates, reading):
        report(0.0)
        points = space.from_frame(parsed)
        if (admitted := space.admits(points) & space.in_batch(parsed)).any():
            picker = picker or Picker(goal, points[admitted], pending)
            found = pd.Series(picker.promise(points[admitted]), part.index[admitted])
            promise = pd.concat([promise, found]).nlargest(SHORTLIST)
            given = pd.concat([given, part]).loc[promise.index]
            values = pd.concat([values, parsed]).loc[promise.index]
    if picker is None:
        raise InputError("No candidate agrees with --vary, --fix and --where. Loosen them.")
    return picker, given, values


def _answers(goal: Goal, points: np.ndarray, rows: pd.DataFrame, tried: np.ndarray) -> pd.DataFrame:
    """For a lone model, all that `predict` gives."""
    first, *others = goal.models.values()
    if others:
        answers, warnings = goal.answers(rows)
    else:
        answers = first.predict(rows).to_frame()
        warnings = answers.pop("warnings")
    if goal.requirements or any(model.runs.success for model in goal.models.values()):
        answers["probability"] = goal.chance(points, goal.predict(points)) * goal.success(points)
    marks = zip(tried.tolist(), warnings, strict=True)
    return answers.assign(warnings=[joined("already_tried" * mark, text) for mark, text in marks])
