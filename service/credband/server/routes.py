"""credband's own routes. All are `async`, so none waits for the threads that run batches."""

from math import ceil, isfinite
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from credband import schemas
from credband.api import Model
from credband.decisions.contrast import to_records as contrast_records
from credband.decisions.explanation import to_records as explanation_records
from credband.errors import InputError
from credband.io import cells
from credband.model.prediction import listing_of, sums_counts
from credband.predictive.questions import Questions, check_fractions
from credband.server import metrics
from credband.server.calls import Call, Shape, ThisCall, parse_json, reads_body, validate
from credband.server.examples import changed_row, example_row, measured_row
from credband.server.jobs import (
    Answer,
    Job,
    answer_with,
    check_questions,
    check_rows,
    write_predictions,
)
from credband.server.options import one_model
from credband.server.refusals import documented, too_large
from credband.server.settings import ServerSettings

router = APIRouter()
VALUES_EXPLAINED = 8  # of an ordinal target, that take as long as one continuous value
VALUES_INVERTED = 3  # likewise
COUNT_INVERTED = 10  # rows that take as long to invert as one of a large count
_PREDICTS: dict[str, Any] = {"response_model": schemas.PredictReply, "responses": documented()}


def _about(reply: type[BaseModel], tag: str = "decide") -> dict[str, Any]:
    return {"tags": [tag], "response_model": reply, "responses": documented()}


def example_request(name: str, model: Model) -> dict[str, Any]:
    return {"model": name, "rows": [example_row(model)], "levels": [0.5, 0.95]}


@router.post("/predict", tags=["predict"], **_PREDICTS)
@reads_body(schemas.PredictRequest, example_request, fast=True)
async def predict(call: ThisCall) -> Response:
    """Predict with the model that the body names, or with the default one."""
    return await call.predict(lambda: _read(call, None))


@router.post("/models/{name}/predict", tags=["predict"], **_PREDICTS)
@reads_body(schemas.PredictRequest, example_request, fast=True)
async def predict_with_model(call: ThisCall, name: str) -> Response:
    """Predict with the model that the path names."""
    call.find(name)
    return await call.predict(lambda: _read(call, name))


@router.post("/models/{name}/explain", **_about(schemas.ExplainReply))
@reads_body(schemas.RowsRequest, lambda name, model: {"rows": [example_row(model)]})
async def explain(call: ThisCall, name: str) -> Response:
    """Each feature's part in each row's mean: Shapley values, with 95% credible intervals."""

    def work() -> Answer:
        asked, model = _read_rows(call, name, schemas.RowsRequest, "rows")
        values = listing_of(model.ensemble.posterior, flat=True).values
        most = call.service.settings.max_explained
        weight = len(values) // VALUES_EXPLAINED or 1
        if len(asked.rows) * len(model.features) * weight > most:
            what = "rows x features" + f" x {weight}" * (weight > 1)
            raise too_large(f"values to explain ({what})", most, "max_explained", ["rows"])
        records = explanation_records(model.explain(asked.rows))
        return answer_with(name, model, {"explanations": records}, [r["warnings"] for r in records])

    return await call.on_thread(work)


def _example_contrast(name: str, model: Model) -> dict[str, Any]:
    return {"a": [example_row(model)], "b": [changed_row(model)], "levels": [0.95]}


@router.post("/models/{name}/contrast", **_about(schemas.ContrastReply))
@reads_body(schemas.ContrastRequest, _example_contrast)
async def contrast(call: ThisCall, name: str) -> Response:
    """How much higher the mean is at each row of `b` than at that of `a`, and how sure that is."""

    def work() -> Answer:
        asked, model = _read_rows(call, name, schemas.ContrastRequest, "a", "b")
        pairs, settings = max(len(asked.a), len(asked.b)), call.service.settings
        if pairs > settings.max_contrasts:
            raise too_large("pairs", settings.max_contrasts, "max_contrasts", ["b"])
        check_questions(pairs, Questions(tuple(asked.levels)), settings)
        records = contrast_records(model.contrast(asked.a, asked.b), asked.levels)
        return answer_with(name, model, {"contrasts": records}, [r["warnings"] for r in records])

    return await call.on_thread(work)


def _example_inversion(name: str, model: Model) -> dict[str, Any]:
    row, features = measured_row(model), model.features
    feature = next((each for each in features if isinstance(row[each], float)), features[0])
    return {"rows": [{key: row[key] for key in row if key != feature}], "feature": feature}


@router.post("/models/{name}/invert", **_about(schemas.InvertReply))
@reads_body(schemas.InvertRequest, _example_inversion)
async def invert(call: ThisCall, name: str) -> Response:
    """The value of one feature that explains each row's target, or at which the mean reaches it."""

    def work() -> Answer:
        from credband.decisions import inversion  # it needs pandas

        asked, model = _read_rows(call, name, schemas.InvertRequest, "rows")
        try:
            check_fractions([asked.level], "levels")
        except InputError as error:
            raise InputError(str(error), ("level",)) from None
        _check_inversions(model, len(asked.rows), call.service.settings)
        found = inversion.invert(model, asked.rows, asked.feature, asked.of, asked.level)
        records = found.to_records()
        return answer_with(name, model, {"inversions": records}, [r["warnings"] for r in records])

    return await call.on_thread(work)


def _check_inversions(model: Model, rows: int, settings: ServerSettings) -> None:
    check_rows(rows, settings)
    posterior = model.ensemble.posterior
    weight = ceil(len(listing_of(posterior, flat=True).values) / VALUES_INVERTED) or 1
    weight = COUNT_INVERTED if sums_counts(posterior) else weight
    if rows > (most := settings.max_inverted // weight or 1):
        raise too_large("rows to invert", most, "max_inverted", ["rows"])


@router.post("/models/{name}/outcomes", **_about(schemas.OutcomesReply, "monitor"))
@reads_body(
    schemas.OutcomesRequest, lambda name, model: {"rows": [measured_row(model)], "dry_run": True}
)
async def outcomes(call: ThisCall, name: str) -> Response:
    """Score rows that have their measured target, and add those of new rows to `/metrics`.

    The example is made up, and so is a dry run. Remove `dry_run` to count real rows.
    """

    def work() -> Answer:
        from credband.server.outcomes import for_metrics, score_outcomes  # only these need pandas

        asked, model = _read_rows(call, name, schemas.OutcomesRequest, "rows")
        check_rows(len(asked.rows), call.service.settings)
        found = score_outcomes(model, asked.rows, call.service.settings)
        new = for_metrics(model, found)
        reply = found.result | {"counted": 0 if asked.dry_run else len(new.pit)}
        answer = answer_with(name, model, reply, found.row_warnings)
        if not asked.dry_run:
            call.service.metrics.count_outcomes(name, model.version, new)
        return answer._replace(predicted=False)

    return await call.on_thread(work)


@router.get("/models", tags=["service"], responses=documented(401))
async def list_models(call: ThisCall) -> schemas.ModelList:
    """The models on offer, and any file that could not be loaded."""
    catalogue = call.service.catalogue
    entries = [
        schemas.ModelEntry(name=name, version=model.version, target=model.target)
        for name, model in catalogue.models.items()
    ]
    broken = [
        schemas.BrokenFile(name=name, error=fault) for name, fault in catalogue.broken.items()
    ]
    return schemas.ModelList(models=entries, default=catalogue.default, broken=broken)


@router.get(
    "/models/{name}",
    tags=["service"],
    responses=documented(401, 404, 409, 422),
    response_model_exclude_unset=True,
)
async def describe_model(call: ThisCall, name: str) -> schemas.ModelDetails:
    """A model's features, an example row, its recipe, scores and diagnostics."""
    _, model = call.find(name)
    return schemas.ModelDetails(name=name, **model.describe())


@router.get("/health", tags=["service"])
async def health() -> schemas.Health:
    """Answers once the models are loaded and their kernels compiled."""
    return schemas.Health(status="ok")


@router.get(
    "/metrics",
    tags=["service"],
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}, **documented(401)},
)
async def read_metrics(call: ThisCall) -> Response:
    """Prometheus metrics, summed over the workers."""
    return Response(call.service.metrics.render(), media_type=metrics.CONTENT_TYPE)


def _read(call: Call, named: str | None) -> Job:
    """The body is JSON whatever its content type says: `curl -d` calls it a form."""
    body = parse_json(call.body, call.service.settings)
    asked = validate(schemas.PredictRequest, body.value)
    name, model = call.find(one_model(named, {("model",): asked.model}), asked.version)
    if not body.finite:
        _refuse_non_finite(asked.rows, model.features)
    questions = Questions(
        tuple(asked.levels), tuple(asked.quantiles), tuple(asked.thresholds), asked.confidence
    )
    listing = listing_of(model.ensemble.posterior)
    return Job(name, model, asked.rows, questions, write_predictions, listing, asked.total)


def _read_rows(call: Call, name: str, shape: type[Shape], *keys: str) -> tuple[Shape, Model]:
    """`keys` name the lists of rows."""
    call.find(name)
    body = parse_json(call.body, call.service.settings)
    asked = validate(shape, body.value)
    _, model = call.find(name, dict(asked)["version"])
    for key in () if body.finite else keys:
        unread = cells.match(model.features, [dict(asked).get("feature", "")])  # it is solved for
        _refuse_non_finite(getattr(asked, key), [f for f in model.features if f not in unread], key)
    return asked, model


def _refuse_non_finite(rows: list[Any], features: list[str], key: str = "rows") -> None:
    """The library reads NaN as a missing value, but JSON has `null` for that: NaN is a slip."""
    for index, line in enumerate(cells.lines(rows, features)):
        for name, cell in zip(features, line, strict=True):
            if type(cell) is float and not isfinite(cell):
                raise InputError(
                    f"Column {name!r} needs a finite number, but row {index + 1} has {cell}. "
                    "For a missing value, give null.",
                    (key, index, name),
                )
