"""The routes that search: `/optimise` and `/suggest`. A worker runs one search at a time."""

import time
from collections.abc import Callable
from threading import Event
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from fastapi import APIRouter, Response
from pydantic import ConfigDict, Field

from credband.api import Model
from credband.errors import InputError
from credband.io.cells import match
from credband.problem import SearchProblem, gather_problem
from credband.recipe import Reading
from credband.schemas import SearchReply
from credband.server.calls import Call, ThisCall, parse_json, reads_body, validate
from credband.server.jobs import Answer, check_rows, strict_reply
from credband.server.refusals import RefusedError, documented
from credband.server.scheduler import caller_gone
from credband.server.settings import PREFIX
from credband.support.progress import Report

if TYPE_CHECKING:
    import pandas as pd

router = APIRouter()
MOST_MODELS, MOST_ROWS = 8, 100
_ABOUT: dict[str, Any] = {"tags": ["decide"], "response_model": SearchReply}
_ABOUT["responses"] = documented()


class OptimiseRequest(SearchProblem):
    """The keywords of `credband.optimise`."""

    model_config = ConfigDict(allow_inf_nan=False)

    models: list[str] = Field(min_length=1, max_length=MOST_MODELS, description="Their names.")
    count: int = Field(default=5, ge=1, le=MOST_ROWS, description="How many rows to give.")
    space: dict[str, Any] | None = Field(default=None, description="A space file's content.")


class SuggestRequest(OptimiseRequest):
    """The keywords of `credband.suggest`. It refuses `confidence` and `tolerance`."""

    count: int = Field(default=1, ge=1, le=MOST_ROWS, description="How many rows to give.")
    goal: Literal["learn", "maximise", "minimise"] | None = None
    candidates: list[Any] | None = Field(default=None, description="Rows to choose among.")
    pending: list[Any] = Field(default=[], description="Rows that are being measured already.")
    seed: int = Field(default=0, ge=0)
    prefix: str = Field(default="", max_length=100, description="For the added keys.")


Request = TypeVar("Request", bound=OptimiseRequest)


def _example(name: str, model: Model) -> dict[str, Any]:
    return {"models": [name], "maximise": [model.target], "count": 3}


@router.post("/optimise", **_ABOUT)
@reads_body(OptimiseRequest, _example)
async def optimise(call: ThisCall) -> Response:
    """The best rows that meet the requirements, among those that the data vouch for."""

    def search(asked: OptimiseRequest, models: list[Model], report: Report) -> "pd.DataFrame":
        from credband.decisions.optimisation import best_rows  # searches need pandas and SciPy

        return best_rows(models, _among_shown(_problem(asked), models), asked.count, report)

    return await _run(call, OptimiseRequest, search)


@router.post("/suggest", **_ABOUT)
@reads_body(SuggestRequest, _example)
async def suggest(call: ThisCall) -> Response:
    """The rows that are most worth measuring next."""

    def search(asked: SuggestRequest, models: list[Model], report: Report) -> "pd.DataFrame":
        from credband.decisions.suggestion import Batch, next_rows, require_one_goal

        if key := min(asked.model_fields_set & {"confidence", "tolerance"}, default=None):
            raise InputError(f"Only /optimise takes {key}. Leave it out.", (key,))
        require_one_goal(asked.goal, asked)
        check_rows(len(asked.candidates or ()), call.service.settings)
        problem = _problem(asked)
        problem = _among_shown(problem, models) if asked.candidates is None else problem
        tables = asked.candidates, asked.pending, Reading()
        batch = Batch(asked.count, asked.goal, *tables, asked.seed, asked.prefix)
        return next_rows(models, problem, batch, report)

    return await _run(call, SuggestRequest, search)


async def _run(
    call: Call,
    shape: type[Request],
    search: Callable[[Request, list[Model], Report], "pd.DataFrame"],
) -> Response:
    settings, stop = call.service.settings, Event()

    def work() -> Answer:
        given = parse_json(call.body, settings).value
        if isinstance(given, dict):  # as in Python, null is the same as leaving a key out
            given = {key: value for key, value in given.items() if value is not None}
        asked = validate(shape, given)
        models = dict(map(call.find, asked.models))
        deadline = time.monotonic() + settings.max_search_seconds

        def report(done: float) -> None:
            if stop.is_set():
                raise caller_gone()
            if time.monotonic() > deadline:
                raise RefusedError(
                    413,
                    f"The search took over {settings.max_search_seconds:g} s. Ask for less, or "
                    f"raise {PREFIX}MAX_SEARCH_SECONDS.",
                )

        return _answer(models, search(asked, list(models.values()), report))

    return await call.on_thread(work, stop)


def _problem(asked: OptimiseRequest) -> SearchProblem:
    given = asked.model_fields_set & SearchProblem.model_fields.keys()
    return gather_problem(asked.space, {key: getattr(asked, key) for key in given})


def _among_shown(problem: SearchProblem, models: list[Model]) -> SearchProblem:
    """A reply names no rare label of training, unless the caller named it first."""
    stated = [name for name, cells in problem.vary.items() if cells is not None]
    features = [name for model in models for name in model.features]
    named = match([*stated, *problem.fix], features).values()
    shown: dict[str, list[str]] = {}
    for feature in (feature for model in models for feature in model.encoder.describe()):
        name = feature["name"]
        if feature.get("rare_labels") and name not in named:
            shown[name] = [each for each in feature["labels"] if each in shown.get(name, [each])]
            if not shown[name]:
                raise InputError(f"List the labels of {name!r} in vary, or give one in fix.")
    others = {n: cells for n, cells in problem.vary.items() if n in stated or not match([n], shown)}
    return problem.model_copy(update={"vary": others | shown})


def _answer(models: dict[str, Model], rows: "pd.DataFrame") -> Answer:
    if rows.columns.has_duplicates:
        clash = rows.columns[rows.columns.duplicated()][0]
        raise InputError(f"A feature is named {clash!r}, as an answer is. Rename it, and retrain.")
    versions = {name: model.version for name, model in models.items()}
    records = rows.astype(object).where(rows.notna(), None).to_dict("records")
    reply = strict_reply({"versions": versions, "notes": rows.attrs["notes"], "rows": records})
    return Answer(reply, *next(iter(versions.items())), len(rows), {}, predicted=False)
