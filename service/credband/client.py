"""A typed client for a running service."""

from collections.abc import Sequence
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, to_json

from credband.errors import InputError, ServiceError
from credband.schemas import ErrorReply, ModelDetails, ModelList, PredictReply

Reply = TypeVar("Reply", bound=BaseModel)


class Client:
    """Calls the service at `url`. Every refusal or failure to connect is a `ServiceError`.

    >>> with Client("http://127.0.0.1:8000") as client:  # doctest: +SKIP
    ...     reply = client.predict([{"age": 28, "cement": 540}], model="concrete", levels=[0.9])
    >>> reply.predictions[0].intervals[0].lower  # doctest: +SKIP
    """

    def __init__(
        self, url: str, *, timeout: float = 60, transport: httpx.BaseTransport | None = None
    ) -> None:
        try:
            self._http = httpx.Client(base_url=url, timeout=timeout, transport=transport)
        except httpx.InvalidURL as error:
            raise InputError(f"{url!r} is not a URL like http://127.0.0.1:8000: {error}") from None

    def predict(
        self,
        rows: Any,
        *,
        model: str | None = None,
        levels: Sequence[float] = (0.95,),
        quantiles: Sequence[float] = (),
        thresholds: Sequence[float] = (),
    ) -> PredictReply:
        """Predict `rows`: a DataFrame, a list of dicts, or a 2-D array in the model's order."""
        request = {
            "model": model,
            "rows": _records(rows) if hasattr(rows, "notna") else rows,
            "levels": levels,
            "quantiles": quantiles,
            "thresholds": thresholds,
        }
        return self._call(PredictReply, "POST", "/predict", _encode(request))

    def models(self) -> ModelList:
        """The models on offer, and the default among them."""
        return self._call(ModelList, "GET", "/models")

    def describe(self, model: str) -> ModelDetails:
        """A model's features, an example row, its recipe, scores and diagnostics."""
        return self._call(ModelDetails, "GET", f"/models/{quote(model, safe='')}")

    def close(self) -> None:
        """Close the connections. Leaving a `with` block does the same."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _call(self, shape: type[Reply], method: str, path: str, body: bytes | None = None) -> Reply:
        try:
            response = self._http.request(
                method, path, content=body, headers={"Content-Type": "application/json"}
            )
        except httpx.RequestError as error:
            raise ServiceError(f"No answer from {self._address}: {error}") from error
        status = response.status_code
        try:
            if response.is_success:
                return shape.model_validate_json(response.content)
            message = ErrorReply.model_validate_json(response.content).error
        except ValidationError:
            message = f"{self._address} answered {status}, but not as a credband service does."
        raise ServiceError(message, status)

    @property
    def _address(self) -> httpx.URL:
        """The URL without any password, for messages."""
        return self._http.base_url.copy_with(userinfo=b"")


def _records(frame: Any) -> list[dict[str, Any]]:
    """A DataFrame's rows, with its missing values as None."""
    if frame.ndim != 2 or not frame.columns.is_unique:
        raise InputError("Give a DataFrame whose columns all have different names.")
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _encode(request: dict[str, Any]) -> bytes:
    """NaN and infinity travel as they are, so that the service can name their row and column."""
    try:
        return to_json(request, inf_nan_mode="constants", fallback=_from_numpy)
    except (PydanticSerializationError, TypeError) as error:
        raise InputError(f"The request cannot be written as JSON: {error}") from None


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"it holds a value of type {type(value).__name__}")
    return value.tolist()
