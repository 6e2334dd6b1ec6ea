"""The Open Inference Protocol, version 2, over REST: what KServe, Triton and Seldon speak."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.metadata import version as installed_version
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
import orjson
from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from credband.api import Model
from credband.errors import InputError
from credband.io.cells import Columns, match, require_distinct
from credband.predictive.questions import Questions, Summary
from credband.server.calls import Call, ThisCall, parse_json, reads_body
from credband.server.examples import example_row
from credband.server.jobs import Job
from credband.server.options import one_model
from credband.server.protocols.common import (
    WIRE,
    CommonParameters,
    as_array,
    as_columns,
    flat_listing,
    read_request,
)
from credband.server.refusals import RefusedError, documented, other_version, too_large
from credband.server.settings import ServerSettings

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])
_BY_NAME: dict[str, Any] = {"responses": documented(401, 404, 409, 422)}
JSON_LENGTH = "Inference-Header-Content-Length"
_DATATYPES = {"number": "FP64", "boolean": "BOOL"}

Json = dict[str, Any]


Size = Annotated[int, Field(ge=0, lt=2**31)]
Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip


class TensorParameters(BaseModel):
    model_config = WIRE

    binary_data_size: Size | None = None


class InputTensor(BaseModel):
    """One column, of shape [n] or [n, 1], or all of them in order, of shape [n, features]."""

    model_config = WIRE

    name: str
    shape: list[Size] = Field(max_length=2)
    datatype: Datatype
    data: list[Any] | None = None
    parameters: TensorParameters | None = None


class OutputParameters(BaseModel):
    model_config = WIRE

    binary_data: bool | None = None


class RequestedOutput(BaseModel):
    model_config = WIRE

    name: str
    parameters: OutputParameters | None = None


class Parameters(CommonParameters):
    binary_data_output: bool | None = Field(
        default=None, description="For outputs that do not say."
    )


class InferRequest(BaseModel):
    model_config = WIRE

    id: str | None = None
    inputs: list[InputTensor] = Field(fail_fast=True)
    outputs: Annotated[list[RequestedOutput], Field(fail_fast=True)] | None = None
    parameters: Parameters | None = None
    version: str | None = None
    model_name: str | None = None  # some clients repeat the path here
    model_version: str | None = None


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


def _example(name: str, model: Model) -> Json:
    row = example_row(model)
    types = {key: "BYTES" if isinstance(cell, str) else "FP64" for key, cell in row.items()}
    return {
        "inputs": [{"name": k, "shape": [1], "datatype": types[k], "data": [row[k]]} for k in row]
    }


_IN_BINARY: Json = {"content": {"application/octet-stream": {}}}
_INFERS: Json = {"response_model": InferReply, "responses": {200: _IN_BINARY, **documented()}}


@router.post("/models/{name}/infer", **_INFERS)
@reads_body(InferRequest, _example)
async def infer(call: ThisCall, name: str) -> Response:
    """Predict from tensors, in JSON or binary. Outputs are JSON unless asked for in binary."""
    return await call.predict(lambda: _read(call, name, None))


@router.post("/models/{name}/versions/{version}/infer", **_INFERS)
@reads_body(InferRequest, _example)
async def infer_with_version(call: ThisCall, name: str, version: str) -> Response:
    """The same, but only if that version is the one served."""
    return await call.predict(lambda: _read(call, name, version))


@router.get("/", include_in_schema=False)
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
    listing = flat_listing(model)
    no_rows = np.empty((0, Questions().width + len(listing.values)))
    outputs = Summary(Questions(), no_rows, {}, listing).columns()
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
    _, model = call.find(name)
    if version not in (None, model.version):
        raise other_version(404, name, model.version, version)
    return model


def _read(call: Call, name: str, version: str | None) -> Job:
    _find(call, name, version)
    settings, body = call.service.settings, call.body
    length = call.headers.get(JSON_LENGTH.lower().encode(), b"%d" % len(body))
    if not (length.isdigit() and len(length) < 20 and int(length) <= len(body)):
        raise InputError(f"{JSON_LENGTH} must be the length of the body's JSON.")
    given = parse_json(body[: int(length)], settings).value
    asked = read_request(InferRequest, given, "parameters")
    parameters = asked.parameters or Parameters()
    one_model(name, {("model_name",): asked.model_name, ("parameters", "model"): parameters.model})
    pins = version, asked.version, asked.model_version or None, parameters.version
    _, model = call.find(name, *pins)
    columns = read_columns(asked.inputs, body[int(length) :], model.features, settings)
    return Job(
        name,
        model,
        columns,
        parameters.questions(),
        partial(_write, asked.id, asked.outputs or [], bool(parameters.binary_data_output)),
        flat_listing(model),
    )


def _write(
    request_id: str | None, wanted: list[RequestedOutput], binary: bool, job: Job, summary: Summary
) -> Response:
    columns = summary.columns()
    outputs, blocks = [], []
    for name, in_binary in _choose_outputs(wanted, list(columns), binary).items():
        output = _output(name, len(summary.table))
        if in_binary:
            blocks.append(_to_binary(columns[name], output["datatype"]))
            output["parameters"] = {"binary_data_size": len(blocks[-1])}
        else:
            output["data"] = columns[name].copy()  # orjson takes only contiguous arrays
        outputs.append(output)
    reply = {"model_name": job.name, "model_version": job.model.version, "outputs": outputs}
    if request_id is not None:
        reply["id"] = request_id
    text = orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)
    if not blocks:
        return Response(text, media_type="application/json")
    headers = {JSON_LENGTH: str(len(text))}
    return Response(b"".join([text, *blocks]), 200, headers, "application/octet-stream")


def _choose_outputs(
    wanted: list[RequestedOutput], offered: list[str], binary: bool
) -> dict[str, bool]:
    """The outputs to send, each with whether it goes in binary."""
    chosen = {}
    for at, output in enumerate(wanted):
        if output.name not in offered:
            raise InputError(
                f"There is no output {output.name!r:.100}. The parameters levels, quantiles, "
                f"thresholds and confidence decide which there are: now {', '.join(offered)}.",
                ("outputs", at, "name"),
            )
        own = output.parameters.binary_data if output.parameters else None
        chosen[output.name] = binary if own is None else own
    return chosen or dict.fromkeys(offered, binary)


def _to_binary(column: Any, datatype: str) -> bytes:
    if datatype != "BYTES":
        return np.asarray(column, "<f8").tobytes()
    return b"".join(len(text).to_bytes(4, "little") + text for text in map(str.encode, column))


def _output(name: str, rows: int) -> Json:
    return _tensor(name, "BYTES" if name == "warnings" else "FP64", rows)


def _tensor(name: str, datatype: str, rows: int) -> Json:
    return {"name": name, "datatype": datatype, "shape": [rows]}


def read_columns(
    tensors: Sequence[InputTensor], binary: bytes, features: list[str], settings: ServerSettings
) -> Columns:
    if sum(math.prod(tensor.shape) for tensor in tensors) > settings.max_values:
        raise too_large("values in the tensors", settings.max_values, "max_values", ("inputs",))
    require_distinct(tensor.name for tensor in tensors)
    arrays, width = list(_arrays(tensors, binary)), len(features)
    if len(tensors) == 1 and _holds_all(tensors[0], features):
        return Columns(dict(zip(features, arrays[0].reshape(-1, width).T, strict=True)))
    for at, tensor in enumerate(tensors):
        if tensor.shape[1:] not in ([], [1]):
            raise InputError(
                f"An input of shape {tensor.shape} does not fit. Send each column as [n], or one "
                f"tensor of shape [n, {width}] in this order: {', '.join(features)}.",
                ("inputs", at, "shape"),
            )
    return as_columns({t.name: a for t, a in zip(tensors, arrays, strict=True)}, ("inputs",))


def _holds_all(lone: InputTensor, features: list[str]) -> bool:
    """A flat tensor named after a feature is that column, however many values it has."""
    if len(lone.shape) == 2:
        return lone.shape[1] == len(features)
    return len(features) == 1 or (
        lone.shape == [len(features)] and not match(features, [lone.name])
    )


def _arrays(tensors: Sequence[InputTensor], binary: bytes) -> Iterator[np.ndarray]:
    """Each tensor's values, flat. The binary ones follow the JSON, in the order of the inputs."""
    start = 0
    for at, tensor in enumerate(tensors):
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        try:
            if size is None:
                array = _from_json(tensor.data or [])
            else:
                array = _from_binary(binary[start : (start := start + size)], tensor)
            if len(array) != math.prod(tensor.shape):
                raise ValueError(f"it has {len(array)} values for the shape {tensor.shape}")
        except ValueError as error:
            fault = "its text is not UTF-8" if isinstance(error, UnicodeError) else error
            message = f"The input {tensor.name!r:.100} cannot be read: {fault}."
            raise InputError(message, ("inputs", at)) from None
        yield array
    if start != len(binary):
        message = f"The inputs declare {start} binary bytes, but {len(binary)} follow the JSON."
        raise InputError(message, ("inputs",))


def _from_json(data: list[Any]) -> np.ndarray:
    if set(map(type, data)) == {list}:
        if len(set(map(len, data))) > 1:
            raise ValueError("its rows differ in length")
        data = list(chain.from_iterable(data))
    return as_array(data)


def _from_binary(raw: bytes, tensor: InputTensor) -> np.ndarray:
    if tensor.datatype != "BYTES":
        dtype = np.dtype(tensor.datatype.replace("FP", "float").lower()).newbyteorder("<")
        return np.frombuffer(raw, dtype)
    texts: list[str] = []
    end = 0
    count = math.prod(tensor.shape)
    while end < len(raw) and len(texts) < count:
        start = end + 4  # each has its length in the four bytes before it
        end = start + int.from_bytes(raw[end:start], "little")
        texts.append(raw[start:end].decode())
    if end != len(raw):
        raise ValueError("its texts do not fill its bytes")
    return np.array(texts, object)
