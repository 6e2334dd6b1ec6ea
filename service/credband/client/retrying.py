"""Which failures pass, and how long to wait for that. Every call is safe to repeat."""

import random
import time
from email.utils import mktime_tz, parsedate_tz

import httpx

FIRST_WAIT = 0.25
LONGEST_BACKOFF = 8.0
LONGEST_WAIT = 60.0
BUSY = (429, 502, 503)  # the first two come from a proxy
# Not a reply that timed out: asking again would only add to the load that made it slow.
BROKEN_CONNECTION = (httpx.NetworkError, httpx.ConnectTimeout, httpx.RemoteProtocolError)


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


def _seconds(retry_after: str) -> float:
    """The header is a count of seconds or a date."""
    try:
        date = parsedate_tz(retry_after)
        return max(0.0, mktime_tz(date) - time.time() if date else float(retry_after))
    except (ValueError, OverflowError):
        return 0.0
