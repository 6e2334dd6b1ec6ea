"""How one cell may spell a number, a date or a time. Dates and times become seconds.

Each reader takes stripped text, and returns None for text that it cannot read.
"""

import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from typing import Literal

from dateutil import parser

Kind = Literal["number", "date", "time", "label", "boolean"]
Reader = Callable[[str], float | None]

DAY = 86_400.0
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# In seconds: what a datetime and a timedelta can hold, with room to spare.
SPANS = {"date": (-62_135_596_800.0, 253_402_300_799.0), "time": (-1e11, 1e11)}
TRUE, FALSE = ("1", "true", "t", "yes", "y"), ("0", "false", "f", "no", "n")
NO_LABEL = frozenset(("", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "#N/A", "<NA>", "?"))
# In lower case. `None` and `-` are real labels, but they are no number or date.
NO_VALUE = frozenset(
    (*map(str.lower, NO_LABEL), "none", "nat", "-", "--", "---", ".", "\N{EM DASH}")
)

LIMIT = re.compile(r"\A([<≤⩽>≥⩾])=?+\s*+(\D*+\d.*)", re.S)
NO_LIMIT = re.compile(
    r"[<>≤≥]=? ?[a-z. ]*|n\.?\s?[dq]\.?|b[dq]l|b?[lu]?lo[dq]"
    r"|(?:not|non)[ -]?detect\w*|trace|run-? ?out",
    re.I,
)
"""Words that stand for a limit, but do not say where it is."""

_PLAIN = str.maketrans(
    dict.fromkeys("\xa0\u2009\u202f'\u2019", " ")
    | dict.fromkeys("\u2212\u2013", "-")
    | {chr(ord(sign) + 0xFEE0): sign for sign in "0123456789.,+-%"}  # the full-width forms
)
_CURRENCY = re.compile(r"^([+-]?) ?[$€£¥₹] ?| ?[$€£¥₹]$")
_GROUPED = r"[1-9][0-9]{{0,2}}(?:{0}[0-9]{{{1}}})*{0}[0-9]{{3}}"
_NUMERAL = r"[+-]?(?={1}?[0-9])(?:[0-9]*|{0})(?:{1}[0-9]*)?(?:[eE][+-]?[0-9]+)?"
_NUMERALS = {
    ".": re.compile(_NUMERAL.format(_GROUPED.format("[, ]", "2,3"), r"\.")),
    ",": re.compile(_NUMERAL.format(_GROUPED.format("[. ]", "3"), ",")),
}
_AMOUNT = r"[+\-\u2212]?[.,]?\d(?:[\d.,']| (?=\d{3}))*+(?:[eE][+-]?\d+)?+"
_MONEY = (
    r"[A-Z]{0,3}[$\xa2-\xa5\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY|CNY|INR|BRL|CAD|AUD|Rs\.?|Rp|kr\.?"
)
_UNIT_AFTER = re.compile(rf"({_AMOUNT}) ?((?:[^\W\d_]|[°‰/$\xa2-\xa5\u20a0-\u20c0])[^,;:]{{0,15}})")
_UNIT_BEFORE = re.compile(rf"([+\-(]?) ?({_MONEY}) ?({_AMOUNT}\)?)")
_CLOCK = r"(\d{1,5}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?|(\d\d)\.([0-5]\d)\.([0-5]\d)"
_TIME = re.compile(rf"(?:{_CLOCK}) ?(?:([ap])\.?m\.?)?", re.I | re.A)
_STOPWATCH = re.compile(r"(\d{1,3}):([0-5]\d)[.,](\d+)", re.A)
_ELAPSED = re.compile(r"(-)?(?:(\d{1,5}) days?,? )?(.*)", re.A | re.S)
_ZONE = re.compile(r"\d:\d\d(?:[.,]\d+)? ?(?:[AP]M )?(?:Z|UTC|GMT|[+-](\d\d):?(\d\d)?)$", re.A)
_DATE_AND_TIME = re.compile(
    r"(.{1,60}?)(?:(?:,? {1,60}|T)(\d\d?:.{1,60}?))?(?: ?(?:Z|UTC|GMT))?", re.A
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d", re.A)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)|(\d{4})-(\d\d)", re.A)
SHORT_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?![\d.])", re.A)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_ANY_MONTH = re.compile(_MONTH, re.I)
MONTH_AND_YEAR = re.compile(rf"({_MONTH}[a-z]{{0,6}})(?:[-/ ]| ?')(\d\d)", re.I | re.A)
_MONTH_NUMBER_AND_YEAR = re.compile(r"(\d\d)/((?:19|20)\d\d)", re.A)
_WORDY = re.compile(rf"(?=.*\b{_MONTH}).*(?:\d{{4}}|\d\D++\d\d)", re.I | re.A)


def read_number(text: str, mark: str) -> float | None:
    """With this decimal mark. Digit groups, a currency sign, (negatives) and % may come too."""
    text, factor = text.translate(_PLAIN), 1.0
    if text[:1] + text[-1:] == "()":
        text, factor = text[1:-1], -1.0
    if text.endswith("%"):
        text, factor = text[:-1].rstrip(), 100 * factor
    text = _CURRENCY.sub(r"\1", text, count=1)
    if not _NUMERALS[mark].fullmatch(text):
        return None
    digits = text.replace(" ", "").replace("," if mark == "." else ".", "")
    return float(digits.replace(",", ".")) / factor


def split_limit(text: str) -> tuple[int, str]:
    """`< 0.1` is -1 and 0.1, and `≥9 g/L` is 1 and 9 g/L. Any other text has the side 0."""
    if found := LIMIT.fullmatch(text):
        return -1 if found[1] in "<≤⩽" else 1, found[2]
    return 0, text


def split_unit(text: str) -> tuple[str, str]:
    """`9 g/L` is 9 and g/L, and `R$ 5` is 5 and R$. Any other text has no unit."""
    plain = unicodedata.normalize("NFKC", text) if len(text) < 60 else ""
    if found := _UNIT_BEFORE.fullmatch(plain):
        return found[1] + found[3], found[2]
    if found := _UNIT_AFTER.fullmatch(plain):
        return found[1], found[2]
    return text, ""


def same_unit(one: str, other: str) -> bool:
    """`day` and `days` are. Letter case counts, as in mM and mm."""
    short, long = sorted((one, other), key=len)
    return short == long or (len(short) > 1 and long == f"{short}s")


def read_time(text: str) -> float | None:
    """A time of day, or one that has elapsed: 42:05:00, 1 days 18:05:00 or 12:34.5."""
    sign, days, clock = _ELAPSED.findall(text)[0]
    lap = _STOPWATCH.fullmatch(clock)
    time = 60 * int(lap[1]) + float(f"{lap[2]}.{lap[3]}") if lap else _clock(clock)
    if time is None:
        return None
    if days:  # as Python prints them, only the days are negative
        return int(sign + days) * DAY + time
    return -time if sign else time


def _clock(text: str) -> float | None:
    if not (found := _TIME.fullmatch(text)):
        return None
    *fields, half = found.groups()
    given = fields[:3] if fields[0] else fields[3:]
    hour, minute, second = (float((field or "0").replace(",", ".")) for field in given)
    if hour > (12 if half else 24) and (half or not fields[0]):
        return None
    if half:
        hour = hour % 12 + 12 * (half in "pP")
    return 3600 * hour + 60 * minute + second


def read_zone(text: str) -> timedelta | None:
    """How far from UTC a date's time zone is, in either direction."""
    if not (found := _ZONE.search(text[-40:])):
        return None
    return timedelta(hours=int(found[1] or 0), minutes=int(found[2] or 0))


def read_date(text: str, order: str | None) -> float | None:
    """With no `order`, only spellings that need none: a full year first, or a month's name."""
    try:
        if _ISO.match(text):
            return seconds(datetime.fromisoformat(text))
    except ValueError:
        pass
    if len(text) > 60 or not (found := _DATE_AND_TIME.fullmatch(text)):
        return None
    day, time = _midnight(found[1], order), _clock(found[2]) if found[2] else 0.0
    return None if day is None or time is None or time >= DAY + 3600 else day + time


def seconds(moment: datetime) -> float:
    """Since 1970. A moment with no time zone is taken as it stands."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH).total_seconds()


@lru_cache(4096)
def _midnight(text: str, order: str | None) -> float | None:
    try:
        if found := _YEAR_FIRST.fullmatch(text):
            year, month, day = found[1] or found[5], found[3] or found[6], found[4] or 1
            return seconds(datetime(int(year), int(month), int(day)))
        if found := SHORT_DATE.fullmatch(text):
            return _in_order(found, order)
        if found := _MONTH_NUMBER_AND_YEAR.fullmatch(text):
            return seconds(datetime(int(found[2]), int(found[1]), 1))
        if found := MONTH_AND_YEAR.fullmatch(text):
            text = f"{found[1]} {_full_year(int(found[2]))}"
        if _WORDY.match(text):
            return seconds(parser.parse(text, default=datetime(2000, 1, 1), dayfirst=True))
    except (ValueError, ArithmeticError):
        pass
    return None


def _in_order(found: re.Match[str], order: str | None) -> float | None:
    first, second, third = int(found[1]), int(found[3]), int(found[4])
    if order is None or (order == "month_first" and found[2] == "."):  # no one writes that
        return None
    year, month, day = {
        "day_first": (third, second, first),
        "month_first": (third, first, second),
        "year_first": (first, second, third),
    }[order]
    return seconds(datetime(_full_year(year), month, day))


def _full_year(year: int) -> int:
    return year + (0 if year > 99 else 1900 if year > 68 else 2000)


READERS: dict[str, dict[str, Reader]] = {
    "number": {"point": partial(read_number, mark="."), "comma": partial(read_number, mark=",")},
    "date": {
        order: partial(read_date, order=order)
        for order in ("day_first", "month_first", "year_first")
    },
    "time": {"clock": read_time},
}
"""For each kind, the conventions that a column may follow."""


def kind_of(text: str) -> Kind:
    if text[:1].isalpha() and not _ANY_MONTH.search(text):
        return "label"
    kinds: tuple[Kind, ...] = ("number", "date", "time")
    readable = (k for k in kinds if any(read(text) is not None for read in READERS[k].values()))
    return next(readable, "label")
