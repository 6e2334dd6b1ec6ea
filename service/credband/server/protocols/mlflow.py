"""MLflow's scoring protocol. Its rows are read as a DataFrame's or a file's would be."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from credband.api import Model
from credband.errors import InputError
from credband.io import cells
from credband.io.cells import Columns
from credband.predictive.questions import Questions
from credband.schemas import Health
from credband.server.calls import Call, ThisCall, parse_json, reads_body
from credband.server.examples import example_row
from credband.server.jobs import Job, check_rows, write_records
from credband.server.options import one_model
from credband.server.protocols.common import (
    WIRE,
    CommonParameters,
    as_array,
    as_columns,
    flat_listing,
    read_request,
)
from credband.server.refusals import RefusedError, documented, too_large
from credband.server.settings import ServerSettings

router = APIRouter(tags=["MLflow"])
FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")
MLFLOW_RELEASE = "3.19.0"  # its scoring protocol is the one spoken here
_OPENS_AS_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*([{\[]|$)")


class Split(BaseModel):
    model_config = WIRE

    columns: list[Any] | None = None
    data: list[list[Any]] = Field(fail_fast=True)


class Invocation(BaseModel):
    """The rows, in exactly one of the four forms."""

    model_config = WIRE

    dataframe_split: Split | None = None
    dataframe_records: list[Any] | None = None
    instances: list[Any] | dict[str, Any] | None = None
    inputs: list[Any] | dict[str, Any] | None = None
    params: CommonParameters | None = None
    model: str | None = None
    version: str | None = None


class InvocationReply(BaseModel):
    """Each prediction has the columns of `credband predict`."""

    model: str
    version: str
    target: str
    predictions: list[dict[str, float | str]]


def _example(name: str, model: Model) -> dict[str, Any]:
    return {"dataframe_records": [example_row(model)], "params": {"model": name}}


_INVOKES: dict[str, Any] = {"response_model": InvocationReply, "responses": documented()}


@router.post("/invocations", **_INVOKES)
@reads_body(Invocation, _example)
async def invoke(call: ThisCall) -> Response:
    """Predict from JSON or CSV, with the model that `params` names or with the default one."""
    return await call.predict(lambda: _read(call, None))


@router.post("/models/{name}/invocations", **_INVOKES)
@reads_body(Invocation, _example)
async def invoke_model(call: ThisCall, name: str) -> Response:
    """The same, with the model that the path names."""
    return await call.predict(lambda: _read(call, name))


@router.get("/ping")
async def ping() -> Health:
    return Health(status="ok")


@router.get(
    "/version",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}, **documented(401)},
)
async def protocol_version() -> Response:
    """The release of MLflow whose protocol this is. credband's own version is at `/v2`."""
    return Response(MLFLOW_RELEASE, media_type="text/plain")


def _read(call: Call, named: str | None) -> Job:
    settings = call.service.settings
    content_type = call.headers.get(b"content-type", b"").lower()
    if content_type.startswith(b"text/csv"):
        if named is None and call.service.catalogue.default is None:
            raise InputError("There is no default model, so send CSV to /models/NAME/invocations.")
        name, model = call.find(named)
        columns = _from_csv(call.body, model, settings)
        return Job(name, model, columns, Questions(), write_records, flat_listing(model))
    if not (b"json" in content_type or _OPENS_AS_JSON.match(call.body)):
        raise RefusedError(415, "Send the rows as JSON, or as CSV with `Content-Type: text/csv`.")
    asked = read_request(Invocation, parse_json(call.body, settings).value, "params")
    forms = [form for form in FORMS if getattr(asked, form) is not None]
    if len(forms) != 1:
        raise InputError(f"The body needs exactly one of the keys {list(FORMS)}.")
    params = asked.params or CommonParameters()
    named = one_model(named, {("model",): asked.model, ("params", "model"): params.model})
    name, model = call.find(named, params.version, asked.version)
    columns = _from_json(getattr(asked, forms[0]), forms[0], model, settings)
    return Job(name, model, columns, params.questions(), write_records, flat_listing(model))


def _from_json(given: Any, form: str, model: Model, settings: ServerSettings) -> Columns:
    features = model.features
    if isinstance(given, dict):  # by column; a lone value is a column of one row
        found = {name: given[key] for name, key in model.encoder.locate(list(given)).items()}
        arrays = {name: _column(v if isinstance(v, list) else [v]) for name, v in found.items()}
        return as_columns(arrays, (form,))
    rows = given.data if isinstance(given, Split) else given
    check_rows(len(rows), settings)
    if isinstance(given, Split) and given.columns not in (None, list(range(len(features)))):
        return _pick(list(map(str, given.columns or ())), rows, model)
    if rows and not isinstance(rows[0], dict | list):  # one row, or a lone feature's values
        rows = [[cell] for cell in rows] if len(features) == 1 else [rows]
    columns = _pick(features, cells.lines(rows, features), model)
    batch = (
        {name: cells.optional_column(rows, name)} if (name := model.encoder.batch_column) else {}
    )
    return Columns({**columns.arrays, **batch})


def _from_csv(body: bytes, model: Model, settings: ServerSettings) -> Columns:
    if body.count(b",") + body.count(b"\n") + body.count(b"\r") > settings.max_values:
        raise too_large("values in the body", settings.max_values, "max_values")
    try:
        text = io.TextIOWrapper(io.BytesIO(body), "utf-8-sig", newline="")
        lines = list(islice(filter(None, csv.reader(text, strict=True)), settings.max_rows + 2))
    except (csv.Error, UnicodeError) as error:
        fault = error if isinstance(error, csv.Error) else "it is not UTF-8"
        raise InputError(f"The CSV cannot be read: {fault}.") from None
    header, *rows = lines or [model.features]
    check_rows(len(rows), settings)
    return _pick(header, rows, model)


def _pick(header: list[str], rows: Sequence[Sequence[Any]], model: Model) -> Columns:
    for index, row in enumerate(rows):
        if len(row) != len(header):
            message = f"Row {index + 1} has {len(row)} values for {len(header)} columns."
            raise InputError(message, ("rows", index))
    places = {name: header.index(label) for name, label in model.encoder.locate(header).items()}
    return Columns({name: _column([row[at] for row in rows]) for name, at in places.items()})


def _column(values: list[Any]) -> np.ndarray:
    """Of shape [n] or [n, 1]."""
    if list in set(map(type, values)):
        values = [v[0] if type(v) is list and len(v) == 1 else v for v in values]
    return as_array(values)
