"""The input tensors of the Open Inference Protocol, as JSON or in its binary extension."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from credband.errors import InputError
from credband.server.adapting import WIRE, as_array, as_columns
from credband.server.refusals import too_large
from credband.server.settings import ServerSettings
from credband.tables.cells import Columns
from credband.tables.names import require_distinct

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


def read_columns(
    tensors: Sequence[InputTensor], binary: bytes, features: list[str], settings: ServerSettings
) -> Columns:
    if sum(math.prod(tensor.shape) for tensor in tensors) > settings.max_values:
        raise too_large("values in the tensors", settings.max_values, "max_values", ("inputs",))
    require_distinct(tensor.name for tensor in tensors)
    arrays, width = list(_arrays(tensors, binary)), len(features)
    if len(tensors) == 1 and _holds_all(tensors[0].shape, width):
        return Columns(dict(zip(features, arrays[0].reshape(-1, width).T, strict=True)))
    for at, tensor in enumerate(tensors):
        if tensor.shape[1:] not in ([], [1]):
            raise InputError(
                f"An input of shape {tensor.shape} does not fit. Send each column as [n], or one "
                f"tensor of shape [n, {width}] in this order: {', '.join(features)}.",
                ("inputs", at, "shape"),
            )
    return as_columns({t.name: a for t, a in zip(tensors, arrays, strict=True)}, ("inputs",))


def _holds_all(shape: list[int], width: int) -> bool:
    return shape[-1:] == [width] or (width == 1 and len(shape) < 2)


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
    texts, end = [], 0
    for _ in range(math.prod(tensor.shape)):  # each has its length in the four bytes before it
        start = end + 4
        end = start + int.from_bytes(raw[end:start], "little")
        texts.append(raw[start:end].decode())
    if end != len(raw):
        raise ValueError("its texts do not fill its bytes")
    return np.array(texts, object)
