"""Typed clients for a running service. They only carry out what `exchanges` decides."""

import time
from collections.abc import Sequence
from typing import Any, Self, TypeVar

import anyio
import httpx

from credband.client.exchanges import Asked, Exchange, Outcome, Remote
from credband.client.rows import FoundRows, Predictions
from credband.schemas import (
    ContrastReply,
    ExplainReply,
    InvertReply,
    ModelDetails,
    ModelList,
    OutcomesReply,
)

__all__ = ["AsyncClient", "Client", "FoundRows", "Predictions"]

Result = TypeVar("Result")


class Client:
    """Calls the service at `url`. Every refusal or failure to connect is a `ServiceError`.

    `timeout` is in seconds. A request is tried `retries` more times if the service is busy or
    the connection fails. Long inputs go in requests of at most `batch_rows`.

    >>> with Client("http://127.0.0.1:8000") as client:  # doctest: +SKIP
    ...     reply = client.predict([{"age": 28, "cement": 540}], model="concrete", levels=[0.9])
    >>> reply.predictions[0].intervals[0].lower  # doctest: +SKIP
    """

    def __init__(
        self,
        url: str,
        *,
        api_key: str | None = None,
        timeout: float | None = 60,
        retries: int = 4,
        batch_rows: int = 5000,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._remote = Remote(url, api_key, retries, batch_rows)
        if transport is None and self._remote.is_local:
            transport = httpx.HTTPTransport()
        self._http = httpx.Client(**self._remote.options, timeout=timeout, transport=transport)

    def predict(
        self,
        rows: Any,
        *,
        model: str | None = None,
        version: str | None = None,
        request_id: str | None = None,
        levels: Sequence[float] = (0.95,),
        quantiles: Sequence[float] = (),
        thresholds: Sequence[float] = (),
        confidence: float | None = None,
        total: bool = False,
    ) -> Predictions:
        """Predict `rows`: a DataFrame, a list of dicts, or a 2-D array in the model's order.

        A `confidence` bounds each quantile. `total` adds the sum over the rows, which then all go
        in one request.
        With `version`, no other version of the model may answer: that is a `ServiceError`.
        The service logs `request_id`, by default a random one. Replies and errors carry it.
        """
        return self._run(
            self._remote.predict(
                rows,
                Asked(model, version, request_id),
                levels,
                quantiles,
                thresholds,
                confidence,
                total,
            )
        )

    def explain(
        self,
        rows: Any,
        *,
        model: str | None = None,
        version: str | None = None,
        request_id: str | None = None,
    ) -> ExplainReply:
        """Each feature's part in each row's mean, as `Model.explain` gives it."""
        return self._run(self._remote.explain(rows, Asked(model, version, request_id)))

    def contrast(
        self,
        a: Any,
        b: Any,
        *,
        model: str | None = None,
        version: str | None = None,
        request_id: str | None = None,
        levels: Sequence[float] = (0.95,),
    ) -> ContrastReply:
        """The mean at `b` less that at `a`, as `Model.contrast` gives it."""
        return self._run(self._remote.contrast(a, b, Asked(model, version, request_id), levels))

    def invert(
        self,
        rows: Any,
        feature: str,
        *,
        of: str = "measurement",
        level: float = 0.95,
        model: str | None = None,
        version: str | None = None,
        request_id: str | None = None,
    ) -> InvertReply:
        """The value of `feature` that explains each row's target, as `Model.invert` gives it."""
        asked = Asked(model, version, request_id)
        return self._run(self._remote.invert(rows, asked, feature, of, level))

    def optimise(
        self, models: str | Sequence[str], *, request_id: str | None = None, **keywords: Any
    ) -> FoundRows:
        """Search the models of these names, with the keywords of `credband.optimise`."""
        return self._run(self._remote.search("/optimise", models, request_id, keywords))

    def suggest(
        self, models: str | Sequence[str], *, request_id: str | None = None, **keywords: Any
    ) -> FoundRows:
        """The same for `credband.suggest`. `candidates` and `pending` are rows, and not paths."""
        return self._run(self._remote.search("/suggest", models, request_id, keywords))

    def outcomes(
        self,
        rows: Any,
        *,
        model: str | None = None,
        version: str | None = None,
        request_id: str | None = None,
    ) -> OutcomesReply:
        """Score `rows`, which have their measured target, and add the new ones to the metrics."""
        return self._run(self._remote.outcomes(rows, Asked(model, version, request_id)))

    def models(self) -> ModelList:
        """The models on offer, and the default among them."""
        return self._run(self._remote.models())

    def describe(self, model: str) -> ModelDetails:
        """A model's features, an example row, its recipe, scores and diagnostics."""
        return self._run(self._remote.describe(model))

    def close(self) -> None:
        """Close the connections. Leaving a `with` block does the same."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run(self, exchange: Exchange[Result]) -> Result:
        outcome: Outcome = None
        while True:
            try:
                wait, request = exchange.send(outcome)
            except StopIteration as end:
                return end.value
            time.sleep(wait)
            try:
                outcome = self._http.request(**request)
            except httpx.RequestError as error:
                outcome = error


class AsyncClient:
    """`Client` for async code, with the same arguments, results and errors.

    >>> async with AsyncClient("http://127.0.0.1:8000") as client:  # doctest: +SKIP
    ...     frame = (await client.predict(rows, model="concrete")).to_frame()
    """

    def __init__(
        self,
        url: str,
        *,
        api_key: str | None = None,
        timeout: float | None = 60,
        retries: int = 4,
        batch_rows: int = 5000,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._remote = Remote(url, api_key, retries, batch_rows)
        if transport is None and self._remote.is_local:
            transport = httpx.AsyncHTTPTransport()
        self._http = httpx.AsyncClient(**self._remote.options, timeout=timeout, transport=transport)

    async def predict(
        self,
        rows: Any,
        *,
        model: str | None = None,
        version: str | None = None,
        request_id: str | None = None,
        levels: Sequence[float] = (0.95,),
        quantiles: Sequence[float] = (),
        thresholds: Sequence[float] = (),
        confidence: float | None = None,
        total: bool = False,
    ) -> Predictions:
        """Predict `rows`: a DataFrame, a list of dicts, or a 2-D array in the model's order.

        A `confidence` bounds each quantile. `total` adds the sum over the rows, which then all go
        in one request.
        With `version`, no other version of the model may answer: that is a `ServiceError`.
        The service logs `request_id`, by default a random one. Replies and errors carry it.
        """
        return await self._run(
            self._remote.predict(
                rows,
                Asked(model, version, request_id),
                levels,
                quantiles,
                thresholds,
                confidence,
                total,
            )
        )

    async def explain(
        self,
        rows: Any,
        *,
        model: str | None = None,
        version: str | None = None,
        request_id: str | None = None,
    ) -> ExplainReply:
        """Each feature's part in each row's mean, as `Model.explain` gives it."""
        return await self._run(self._remote.explain(rows, Asked(model, version, request_id)))

    async def contrast(
        self,
        a: Any,
        b: Any,
        *,
        model: str | None = None,
        version: str | None = None,
        request_id: str | None = None,
        levels: Sequence[float] = (0.95,),
    ) -> ContrastReply:
        """The mean at `b` less that at `a`, as `Model.contrast` gives it."""
        return await self._run(
            self._remote.contrast(a, b, Asked(model, version, request_id), levels)
        )

    async def invert(
        self,
        rows: Any,
        feature: str,
        *,
        of: str = "measurement",
        level: float = 0.95,
        model: str | None = None,
        version: str | None = None,
        request_id: str | None = None,
    ) -> InvertReply:
        """The value of `feature` that explains each row's target, as `Model.invert` gives it."""
        asked = Asked(model, version, request_id)
        return await self._run(self._remote.invert(rows, asked, feature, of, level))

    async def optimise(
        self, models: str | Sequence[str], *, request_id: str | None = None, **keywords: Any
    ) -> FoundRows:
        """Search the models of these names, with the keywords of `credband.optimise`."""
        return await self._run(self._remote.search("/optimise", models, request_id, keywords))

    async def suggest(
        self, models: str | Sequence[str], *, request_id: str | None = None, **keywords: Any
    ) -> FoundRows:
        """The same for `credband.suggest`. `candidates` and `pending` are rows, and not paths."""
        return await self._run(self._remote.search("/suggest", models, request_id, keywords))

    async def outcomes(
        self,
        rows: Any,
        *,
        model: str | None = None,
        version: str | None = None,
        request_id: str | None = None,
    ) -> OutcomesReply:
        """Score `rows`, which have their measured target, and add the new ones to the metrics."""
        return await self._run(self._remote.outcomes(rows, Asked(model, version, request_id)))

    async def models(self) -> ModelList:
        """The models on offer, and the default among them."""
        return await self._run(self._remote.models())

    async def describe(self, model: str) -> ModelDetails:
        """A model's features, an example row, its recipe, scores and diagnostics."""
        return await self._run(self._remote.describe(model))

    async def aclose(self) -> None:
        """Close the connections. Leaving an `async with` block does the same."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def _run(self, exchange: Exchange[Result]) -> Result:
        outcome: Outcome = None
        while True:
            try:
                wait, request = exchange.send(outcome)
            except StopIteration as end:
                return end.value
            await anyio.sleep(wait)
            try:
                outcome = await self._http.request(**request)
            except httpx.RequestError as error:
                outcome = error
