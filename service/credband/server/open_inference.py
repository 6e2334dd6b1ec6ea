"""The Open Inference Protocol, version 2, over REST: what KServe, Triton and Seldon speak."""

from functools import partial
from importlib.metadata import version as installed_version
from typing import Annotated, Any

import numpy as np
import orjson
from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from credband.errors import InputError
from credband.model import Model
from credband.server.adapting import WIRE, Parameters
from credband.server.bodies import parse_json, validate
from credband.server.calls import Call, ThisCall
from credband.server.jobs import Job, Questions
from credband.server.refusals import RefusedError, documented
from credband.server.tensors import InputTensor, read_columns
from credband.summary import Summary

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])
_BY_NAME: dict[str, Any] = {"responses": documented(401, 404, 422)}
_DATATYPES = {"number": "FP64", "boolean": "BOOL"}

Json = dict[str, Any]


class RequestedOutput(BaseModel):
    model_config = WIRE

    name: str


class InferRequest(BaseModel):
    model_config = WIRE

    id: str | None = None
    inputs: list[InputTensor] = Field(fail_fast=True)
    outputs: Annotated[list[RequestedOutput], Field(fail_fast=True)] | None = None
    parameters: Parameters | None = None


class OutputTensor(BaseModel):
    name: str
    shape: list[int]
    datatype: str
    data: list[float] | list[str]


class InferReply(BaseModel):
    """The outputs are named as the columns of `credband predict` are."""

    model_config = WIRE

    model_name: str
    model_version: str
    id: str | None = None
    outputs: list[OutputTensor]


_INFERS: dict[str, Any] = {"response_model": InferReply, "responses": documented()}


@router.post("/models/{name}/infer", **_INFERS)
async def infer(call: ThisCall, name: str) -> Response:
    """Predict from tensors, sent as JSON or in binary. The reply is JSON."""
    return await call.predict(lambda: _read(call, name, None))


@router.post("/models/{name}/versions/{version}/infer", **_INFERS)
async def infer_with_version(call: ThisCall, name: str, version: str) -> Response:
    """The same, but only if that version is the one served."""
    return await call.predict(lambda: _read(call, name, version))


@router.get("", responses=documented(401))
async def server_metadata() -> Json:
    version = installed_version("credband")
    return {"name": "credband", "version": version, "extensions": ["binary_tensor_data"]}


@router.get("/health/live")
async def live() -> Json:
    return {"live": True}


@router.get("/health/ready", responses=documented(503))
async def ready(call: ThisCall) -> Json:
    if not call.service.catalogue.models:
        raise RefusedError(503, "No model is served. Put a model file in a served folder.")
    return {"ready": True}


@router.get("/models/{name}", **_BY_NAME)
async def model_metadata(call: ThisCall, name: str) -> Json:
    model = _find(call, name, None)
    features = model.describe()["features"]
    outputs = Summary(*Questions(), {}, np.empty((0, 8))).columns()
    return {
        "name": name,
        "versions": [model.version],
        "platform": "credband",
        "inputs": [_tensor(f["name"], _DATATYPES.get(f["kind"], "BYTES"), -1) for f in features],
        "outputs": [_output(output, -1) for output in outputs],
    }


@router.get("/models/{name}/versions/{version}", **_BY_NAME)
async def version_metadata(call: ThisCall, name: str, version: str) -> Json:
    _find(call, name, version)
    return await model_metadata(call, name)


@router.get("/models/{name}/ready", **_BY_NAME)
async def model_ready(call: ThisCall, name: str) -> Json:
    _find(call, name, None)
    return {"name": name, "ready": True}


@router.get("/models/{name}/versions/{version}/ready", **_BY_NAME)
async def version_ready(call: ThisCall, name: str, version: str) -> Json:
    _find(call, name, version)
    return {"name": name, "ready": True}


def _find(call: Call, name: str, version: str | None) -> Model:
    _, model = call.service.catalogue.find(name)
    if version not in (None, model.version):
        message = f"The model {name!r} is at version {model.version}, not {version!r:.100}."
        raise RefusedError(404, message, ("version",))
    return model


def _read(call: Call, name: str, version: str | None) -> Job:
    model, settings, body = _find(call, name, version), call.service.settings, call.body
    length = call.headers.get(b"inference-header-content-length", b"%d" % len(body))
    if not (length.isdigit() and len(length) < 20 and int(length) <= len(body)):
        raise InputError("Inference-Header-Content-Length must be the length of the body's JSON.")
    asked = validate(InferRequest, parse_json(body[: int(length)], settings).value)
    columns = read_columns(asked.inputs, body[int(length) :], model.features, settings)
    questions = asked.parameters.questions() if asked.parameters else Questions()
    wanted = [output.name for output in asked.outputs or ()]
    return Job(name, model, columns, questions, partial(_write, asked.id, wanted))


def _write(request_id: str | None, wanted: list[str], job: Job, summary: Summary) -> bytes:
    columns = summary.columns()
    for at, name in enumerate(wanted):
        if name not in columns:
            raise InputError(
                f"There is no output {name!r:.100}. The parameters levels, quantiles and "
                f"thresholds decide which there are: now {', '.join(columns)}.",
                ("outputs", at, "name"),
            )
    outputs = [
        # orjson takes only contiguous arrays, which a copy of a column is.
        {**_output(name, len(summary.table)), "data": columns[name].copy()}
        for name in dict.fromkeys(wanted or columns)
    ]
    reply = {"model_name": job.name, "model_version": job.model.version, "outputs": outputs}
    if request_id is not None:
        reply["id"] = request_id
    return orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)


def _output(name: str, rows: int) -> Json:
    return _tensor(name, "BYTES" if name == "warnings" else "FP64", rows)


def _tensor(name: str, datatype: str, rows: int) -> Json:
    return {"name": name, "datatype": datatype, "shape": [rows]}
