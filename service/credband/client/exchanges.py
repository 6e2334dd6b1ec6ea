"""What to send, when to try again, and what a reply means. Nothing here touches the network.

An exchange is a generator. It yields the seconds to wait and the request to make after that, and
is sent the response or the failure. So one logic serves the blocking client and the async one.
"""

import random
import re
import secrets
import time
from collections.abc import Callable, Generator, Sequence, Sized
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from ipaddress import ip_address
from numbers import Integral
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from credband.client.rows import Batches, FoundRows, Predictions, as_levels, encode, with_index
from credband.errors import InputError, ServiceError
from credband.problem import SearchProblem, gather_problem
from credband.schemas import (
    REQUEST_ID,
    ContrastReply,
    ErrorReply,
    ExplainReply,
    InvertReply,
    ModelDetails,
    ModelList,
    ModelReply,
    OutcomesReply,
    PredictReply,
    TracedReply,
)

Result = TypeVar("Result")
Reply = TypeVar("Reply", bound=BaseModel)
Answers = TypeVar("Answers", bound=ModelReply)
Outcome = httpx.Response | httpx.RequestError | None
Exchange = Generator[tuple[float, dict[str, Any]], Outcome, Result]

MOST_VERSION_CHANGES = 3
FIRST_WAIT = 0.25
LONGEST_BACKOFF = 8.0
LONGEST_WAIT = 60.0
UNSPLIT = "But a total needs all its rows at once. `credband predict --total` takes any number."
BUSY = (429, 502, 503)  # the first two come from a proxy
# Not a reply that timed out: asking again would only add to the load that made it slow.
BROKEN_CONNECTION = (httpx.NetworkError, httpx.ConnectTimeout, httpx.RemoteProtocolError)


class Asked(NamedTuple):
    """Which model is to answer, and the id that all requests of one call carry."""

    model: str | None
    version: str | None
    request_id: str | None


class Remote:
    def __init__(self, url: str, api_key: str | None, retries: int, batch_rows: int) -> None:
        for name, value, least in ("retries", retries, 0), ("batch_rows", batch_rows, 1):
            if not isinstance(value, Integral) or value < least:
                raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
        self._retries, self._batch_rows = retries, batch_rows
        base = _parse_url(url)
        self._address = base.copy_with(userinfo=b"")  # messages show no password
        self.is_local = _is_local(base.host)
        """No proxy could reach it. httpx heeds `HTTP_PROXY` only if it is given no transport."""
        self.options: dict[str, Any] = {
            "base_url": self._address if api_key else base,  # httpx would put a password first
            "headers": {"Content-Type": "application/json", **_authorization(api_key)},
        }

    def models(self) -> Exchange[ModelList]:
        return self._call(ModelList, "GET", "/models")

    def describe(self, model: str) -> Exchange[ModelDetails]:
        return self._call(ModelDetails, "GET", f"/models/{quote(model, safe='')}")

    def predict(
        self,
        given: Any,
        asked: Asked,
        levels: Sequence[float],
        quantiles: Sequence[float],
        thresholds: Sequence[float],
        confidence: float | None,
        total: bool,
    ) -> Exchange[Predictions]:
        rows = Batches(given)
        questions = {
            "levels": levels,
            "quantiles": quantiles,
            "thresholds": thresholds,
            "confidence": confidence,
            "total": total,
        }

        def request(model: str | None, start: int, stop: int) -> tuple[str, dict[str, Any]]:
            return "/predict", {"model": model, "rows": rows.between(start, stop), **questions}

        # The totals of batches would share the model's doubt, so their intervals do not add up.
        reply = yield from self._in_batches(PredictReply, request, len(rows), asked, whole=total)
        return with_index(reply, rows.index)

    def explain(self, given: Any, asked: Asked) -> Exchange[ExplainReply]:
        rows = Batches(given)

        def request(model: str | None, start: int, stop: int) -> tuple[str, dict[str, Any]]:
            return _path(model, "explain"), {"rows": rows.between(start, stop)}

        asked = yield from self._named(asked)
        return (yield from self._in_batches(ExplainReply, request, len(rows), asked))

    def contrast(
        self, a: Any, b: Any, asked: Asked, levels: Sequence[float]
    ) -> Exchange[ContrastReply]:
        sides = {"a": Batches(a), "b": Batches(b)}
        fewest, most = sorted(map(len, sides.values()))
        if fewest not in (1, most):
            raise InputError("Give a and b as many rows, or one of them a single row.")

        def request(model: str | None, start: int, stop: int) -> tuple[str, dict[str, Any]]:
            body = {
                key: rows.between(start, stop) if len(rows) > 1 else rows.between(0, 1)
                for key, rows in sides.items()
            }
            return _path(model, "contrast"), {**body, "levels": levels}

        asked = yield from self._named(asked)
        return (yield from self._in_batches(ContrastReply, request, most, asked))

    def invert(
        self, given: Any, asked: Asked, feature: str, of: str, level: float
    ) -> Exchange[InvertReply]:
        rows, options = Batches(given), {"feature": feature, "of": of, "level": level}

        def request(model: str | None, start: int, stop: int) -> tuple[str, dict[str, Any]]:
            return _path(model, "invert"), {"rows": rows.between(start, stop), **options}

        asked = yield from self._named(asked)
        return (yield from self._in_batches(InvertReply, request, len(rows), asked))

    def outcomes(self, given: Any, asked: Asked) -> Exchange[OutcomesReply]:
        """In one request, since the scores are of all the rows."""
        rows, asked = Batches(given), (yield from self._named(asked))
        body = encode({"rows": rows.between(0, len(rows)), "version": asked.version})
        path = _path(asked.model, "outcomes")
        return (yield from self._call(OutcomesReply, "POST", path, body, asked.request_id))

    def search(
        self, path: str, models: str | Sequence[str], request_id: str | None, given: dict[str, Any]
    ) -> Exchange[FoundRows]:
        """Any space file is read here, since the service opens no file for a caller."""
        stated = {key: given.pop(key) for key in SearchProblem.model_fields if key in given}
        space = gather_problem(given.pop("space", None), {})
        body = _as_body(SearchProblem.checked(stated)) | {"space": _as_body(space)}
        for key in "candidates", "pending":
            if (rows := given.get(key)) is not None:
                is_empty = isinstance(rows, Sized) and not isinstance(rows, str) and not len(rows)
                given[key] = [] if is_empty else Batches(rows).between(0, len(rows))
        body |= given | {"models": [models] if isinstance(models, str) else models}
        return self._call(FoundRows, "POST", path, encode(body), request_id)

    def _named(self, asked: Asked) -> Exchange[Asked]:
        if asked.model is None:
            offered = yield from self.models()
            if offered.default is None:
                names = [entry.name for entry in offered.models]
                raise InputError(f"There is no default model, so set `model` to one of {names}.")
            return asked._replace(model=offered.default)
        return asked

    def _in_batches(
        self,
        shape: type[Answers],
        request: Callable[[str | None, int, int], tuple[str, dict[str, Any]]],
        rows: int,
        asked: Asked,
        whole: bool = False,
    ) -> Exchange[Answers]:
        """If the model is replaced on the way, the earlier batches go again.

        Rows that must stay `whole` are one batch, whatever their number.
        """
        *_, key = shape.model_fields  # the last has an answer for each row
        model, version, request_id = asked
        request_id = request_id or secrets.token_hex(8)
        size = rows if whole else self._batch_rows
        changes, answers, first = 0, list[Any](), None
        while (done := len(answers)) < rows:
            path, body = request(model, done, done + (count := min(size, rows - done)))
            try:
                reply = yield from self._call(
                    shape, "POST", path, encode(body | {"version": version}), request_id, done
                )
            except ServiceError as error:
                if error.status != HTTPStatus.REQUEST_ENTITY_TOO_LARGE or count == 1:
                    raise
                if whole:
                    message = f"{error} {UNSPLIT}"
                    raise ServiceError(message, error.status, request_id) from None
                size = count // 2
                continue
            if len(getattr(reply, key)) != count:
                raise ServiceError(f"{self._address} did not answer once for each row.", 200)
            model = reply.model  # another replica may have another default
            if not answers or reply.version == first:
                first = reply.version
                answers += getattr(reply, key)
            elif (changes := changes + 1) <= MOST_VERSION_CHANGES:
                answers = []
            else:
                raise ServiceError(
                    f"The model {model!r} changed {changes} times during one call. Try again "
                    "when every replica serves the same version.",
                    200,
                )
        return reply.model_copy(update={key: answers})

    def _call(
        self,
        shape: type[Reply],
        method: str,
        path: str,
        body: bytes = b"",
        request_id: str | None = None,
        rows_before: int = 0,
    ) -> Exchange[Reply]:
        if not re.fullmatch(
            REQUEST_ID, request_id := str(request_id or secrets.token_hex(8)), re.ASCII
        ):
            raise InputError("A request id is up to 128 letters, digits and any of _ . : = / + -")
        request = {
            "method": method,
            "url": path,
            "content": body,
            "headers": {"X-Request-ID": request_id},
        }
        outcome = yield 0.0, request
        for attempt in range(self._retries):
            repeatable = shape is not OutcomesReply or _never_handled(outcome)  # they are counted
            if not repeatable or (wait := wait_before_retry(outcome, attempt)) is None:
                break
            outcome = yield wait, request
        if not isinstance(outcome, httpx.Response):
            reason = str(outcome) or type(outcome).__name__
            raise ServiceError(
                f"No answer from {self._address}: {reason}", None, request_id
            ) from outcome
        status = outcome.status_code
        try:
            if outcome.is_success:
                reply = shape.model_validate_json(outcome.content)
                if isinstance(reply, TracedReply):
                    reply._request_id = request_id
                return reply
            message = _renumbered(ErrorReply.model_validate_json(outcome.content), rows_before)
        except ValidationError:
            message = f"{self._address} answered {status}, but not as a credband service does."
        raise ServiceError(message, status, request_id)


def _path(model: str | None, route: str) -> str:
    return f"/models/{quote(str(model), safe='')}/{route}"


def _renumbered(refusal: ErrorReply, rows_before: int) -> str:
    """The service counts rows within a batch, and the user within the whole input."""
    match refusal.detail[0].loc if refusal.detail else None:
        case ["rows" | "a" | "b", int(index), *_]:
            quoted = r"""(?<!\w)(?:'(?:\\.|[^'\\])*'?|"(?:\\.|[^"\\])*"?)"""  # the user's text
            return re.sub(
                rf"{quoted}|\b([Rr]ow) {index + 1}\b",
                lambda found: f"{found[1]} {rows_before + index + 1}" if found[1] else found[0],
                refusal.error,
            )
    return refusal.error


def _parse_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except (httpx.InvalidURL, TypeError):
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise InputError("Give the service's address as a URL like http://127.0.0.1:8000.")
    return parsed


def _is_local(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def _authorization(api_key: str | None) -> dict[str, str]:
    if not api_key:
        return {}
    key = api_key.strip()  # one read from a file ends in a line break
    if not (key and key.isascii() and key.isprintable()):  # httpx's own error would show it
        raise InputError("An API key is one line of printable ASCII characters.")
    return {"Authorization": f"Bearer {key}"}


def wait_before_retry(outcome: object, attempt: int) -> float | None:
    """In seconds, or None if another try is of no use."""
    if isinstance(outcome, BROKEN_CONNECTION):
        asked = 0.0
    elif isinstance(outcome, httpx.Response) and outcome.status_code in BUSY:
        asked = _seconds(outcome.headers.get("Retry-After", ""))
    else:
        return None
    backoff = min(FIRST_WAIT * 2 ** min(attempt, 16), LONGEST_BACKOFF)
    # Clients that were refused together should not all come back together.
    return max(asked, backoff) * random.uniform(1, 1.5) if asked <= LONGEST_WAIT else None


def _never_handled(outcome: object) -> bool:
    """Some proxies answer 503 for a lost reply too, but then do not invite another try."""
    if isinstance(outcome, httpx.Response):
        status = outcome.status_code
        return status == 429 or (status == 503 and "Retry-After" in outcome.headers)
    return isinstance(outcome, httpx.ConnectError | httpx.ConnectTimeout)


def _seconds(retry_after: str) -> float:
    """The header is a count of seconds or a date."""
    try:
        date = parsedate_tz(retry_after)
        return max(0.0, mktime_tz(date) - time.time() if date else float(retry_after))
    except (ValueError, OverflowError):
        return 0.0


def _as_body(problem: SearchProblem) -> dict[str, Any]:
    given = {key: getattr(problem, key) for key in problem.model_fields_set}
    return given | {"vary": {name: as_levels(cells) for name, cells in problem.vary.items()}}
